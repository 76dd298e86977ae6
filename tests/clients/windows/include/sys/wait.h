int fork();
int waitpid(int child, int* status, int options);
