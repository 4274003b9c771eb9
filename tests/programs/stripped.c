// A library with no symbol table, in which a function with no name follows one that is exported.
// flags: -shared -fPIC -s -O0
#include <hip/hip_runtime_api.h>

void bystander(void) {}

static void nameless(void) { (void)hipDeviceSynchronize(); }

__attribute__((constructor)) void exported(void) { nameless(); }
