// usage: careless chdir|close|delete|limit. Does that between two long runs of calls.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cerrno>

#include "kernels.h"

static void work() {
    for (int i = 0, device; i < 300000; i++) {
        errno = 1234;
        HIP(hipGetDevice(&device));
        if (errno != 1234) _exit(97);
    }
}

int main(int, char** argv) {
    std::string how = argv[1];
    int own = -1;
    HIP(hipFree(nullptr));
    work();
    if (how == "chdir" && chdir("/") != 0) return 2;
    // `rm` fails if the trace gains a file under it, so it gets three tries.
    if (how == "delete" && std::system("for try in 1 2 3; do rm -rf \"$HSATAP_OUTPUT\" && exit; done") != 0) return 2;
    if (how == "limit") {
        rlimit limit = {4096, 4096};
        setrlimit(RLIMIT_FSIZE, &limit);
    }
    if (how == "close") {
        for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
        for (int i = 0; i < 32; i++) own = open("own", O_WRONLY | O_CREAT, 0600);
    }
    work();
    struct stat status = {};
    fstat(own, &status);
    std::printf("unharmed %ld\n", status.st_size);
    std::fflush(stdout);
    _exit(0);
}
