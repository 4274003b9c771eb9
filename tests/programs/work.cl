kernel void work(global char* out) { out[0] = 1; }
