// Two processes were meant to have a GPU each, and both took the first.
#include <sys/socket.h>
#include <sys/wait.h>

#include "work.h"

// Returns when the other process has come as far.
static void meet(int socket) {
    char byte = 0;
    if (write(socket, &byte, 1) != 1 || read(socket, &byte, 1) != 1) std::exit(1);
}

int main() {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0) return 1;
    bool is_child = fork() == 0;
    close(sockets[!is_child]);

    CHECK(hipFree(nullptr));
    meet(sockets[is_child]);
    for (int step = 0; step < 100; step++) launch_work(10000);
    CHECK(hipDeviceSynchronize());
    if (!is_child) wait(nullptr);
}
