// usage: late_open LIBRARY [look-up]
//
// Opens HIP late and locally, and calls it through `dlsym`, or through `hipGetProcAddress`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

static int count_runtimes(struct dl_phdr_info* info, size_t size, void* count) {
    (void)size;
    *(int*)count += strstr(info->dlpi_name, "amdhip64") || strstr(info->dlpi_name, "private_hip");
    return 0;
}

int main(int argc, char** argv) {
    (void)argc;
    printf("before %d\n", dlsym(RTLD_DEFAULT, "hipMalloc") != NULL);
    void* hip = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    int (*allocate)(void**, size_t) = dlsym(hip, "hipMalloc");
    int (*look_up)(const char*, void**, int, unsigned long, void*) = dlsym(hip, "hipGetProcAddress");
    int (*release)(void*) = NULL;
    int runtimes = 0;
    int found = 0;
    void* memory;
    if (allocate(&memory, 12345) != 0) return 2;
    dl_iterate_phdr(count_runtimes, &runtimes);
    if (look_up && argv[2]) look_up("hipFree", (void**)&release, 600, 0, &found);
    if (!release) release = dlsym(hip, "hipFree");
    printf("freed %d, runtimes %d, look-up %d\n", release(memory), runtimes, look_up != NULL);
    printf("newest %d\n", dlsym(hip, "hipLaunchKernelExC") != NULL);
    printf("error %d\n", dlerror() != NULL);
    printf("global %d, next %d\n", dlsym(RTLD_DEFAULT, "hipMalloc") != NULL, dlsym(RTLD_NEXT, "hipMalloc") != NULL);
    printf("others %d\n", dlsym(RTLD_NEXT, "puts") == dlsym(dlopen("libc.so.6", RTLD_NOW), "puts"));
}
