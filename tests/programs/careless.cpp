// usage: careless chdir|close|delete|limit
//
// Does something that could upset a tracer, between two long runs of calls.
#include <fcntl.h>
#include <sys/resource.h>

#include <cerrno>
#include <filesystem>

#include "kernels.h"

static void make_calls() {
    constexpr int OWN_ERRNO = 1234;
    for (int call = 0; call < 300000; call++) {
        int device;
        errno = OWN_ERRNO;
        HIP(hipGetDevice(&device));
        if (errno != OWN_ERRNO) _exit(97);
    }
}

// Removing a folder takes many steps, and the tracer can make a file again between two of them. A
// rename takes the whole trace away in one. What becomes of the files then does not matter.
static void delete_trace() {
    std::filesystem::rename(std::getenv("HSATAP_OUTPUT"), "deleted");
    std::error_code ignored;
    std::filesystem::remove_all("deleted", ignored);
}

// Any descriptor that the tracer had is then one of the file `own`, where its writes would show.
static void replace_descriptors() {
    for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
    for (int count = 0; count < 32; count++) open("own", O_WRONLY | O_CREAT, 0600);
}

static void limit_file_size() {
    rlimit limit = {4096, 4096};
    setrlimit(RLIMIT_FSIZE, &limit);
}

int main(int, char** argv) {
    std::string how = argv[1];
    HIP(hipFree(nullptr));

    make_calls();
    if (how == "chdir") std::filesystem::current_path("/");
    if (how == "close") replace_descriptors();
    if (how == "delete") delete_trace();
    if (how == "limit") limit_file_size();
    make_calls();

    long stray_bytes = how == "close" ? std::filesystem::file_size("own") : 0;
    std::printf("unharmed %ld\n", stray_bytes);
    std::fflush(stdout);
    // The runtime cannot shut down without its descriptors.
    _exit(0);
}
