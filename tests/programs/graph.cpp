// usage: graph NODES REPLAYS sync|exit
#include "kernels.h"

int main(int, char** argv) {
    hipStream_t stream;
    HIP(hipStreamCreate(&stream));
    hipGraphExec_t replay = chain(stream, std::atoi(argv[1]));
    for (int i = std::atoi(argv[2]); i > 0; i--) HIP(hipGraphLaunch(replay, stream));
    if (argv[3] == std::string("exit")) _exit(0);
    HIP(hipStreamSynchronize(stream));
}
