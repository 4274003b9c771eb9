// Another preloaded library, which stands in front of HIP too.
// flags: -shared -fPIC
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int hipMalloc(void** memory, size_t size) {
    int (*next)(void**, size_t) = dlsym(RTLD_NEXT, "hipMalloc");
    printf("interposed %zu\n", size);
    return next(memory, size);
}
