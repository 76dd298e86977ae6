typedef unsigned int socklen_t;
struct sockaddr;
struct sockaddr_storage { unsigned long words[16]; };
