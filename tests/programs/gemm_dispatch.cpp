// Launches one kernel of a generated Tensile library as rocBLAS would, on GPUs that rocBLAS 7.2
// does not know. The kernel has a tile of 64 x 64, and the problem is 100 x 90 x 80.
//   gemm_dispatch CODE_OBJECT SYMBOL
#include "../../examples/hsa_session.h"

struct Strides {
    uint32_t leading, batch;
};

struct Arguments {
    float *d, *c, *a, *b;
    float alpha, beta;
    Strides d_strides, c_strides, a_strides, b_strides;
    uint32_t m, n, batch, k;
};

int main(int, char** argv) {
    const uint32_t m = 100, n = 90, k = 80, threads = 256;
    Session session;
    const hsa_executable_t executable = session.load(argv[1]);

    float* matrix = session.allocate<float>(m * n);
    // The arguments that the runtime would add follow the kernel's own, and stay zero.
    Arguments* arguments = session.allocate<Arguments>(8);
    *arguments = {matrix, matrix, matrix, matrix, 1, 0, {m, 0}, {m, 0}, {m, 0}, {k, 0}, m, n, 1, k};

    auto packet = session.packet(executable, argv[2], arguments, 2 * threads);
    packet.setup = 2;
    packet.workgroup_size_x = threads;
    packet.grid_size_y = 2;
    session.run(packet);
}
