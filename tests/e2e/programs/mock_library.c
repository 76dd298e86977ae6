// Stands for NVIDIA's copy of a library, whose function FUNCTION is.

void FUNCTION(void) {}
