// Dispatches a kernel with HSA alone, and checks what it wrote.
//   $(hipconfig --hipclangpath)/clang -target amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O2 hsa_kernels.cl -o kernels.hsaco
//   g++ hsa_dispatch.cpp -o hsa_dispatch -lhsa-runtime64
//   hsatap record -o t --virtual-gpu=gfx900 -- ./hsa_dispatch kernels.hsaco
#include "hsa_session.h"

int main(int argc, char** argv) {
    if (argc != 2) {
        std::fputs("usage: hsa_dispatch CODE_OBJECT\n", stderr);
        return 2;
    }

    const uint32_t count = 1024;
    Session session;
    hsa_executable_t executable = session.load(argv[1]);
    uint32_t* out = session.allocate<uint32_t>(count);
    // The kernel takes one pointer. The compiler adds hidden arguments after it, which stay zero.
    uint32_t** arguments = session.allocate<uint32_t*>(64);
    arguments[0] = out;
    session.run(session.packet(executable, "squares.kd", arguments, count));

    uint32_t wrong = 0;
    for (uint32_t i = 0; i < count; i++) wrong += out[i] != i * i;
    std::printf("%u of %u squares are wrong\n", wrong, count);
    if (wrong) std::puts("(the virtual GPU computes only as gfx900)");
    HSA(hsa_memory_free(arguments));
    HSA(hsa_memory_free(out));
    HSA(hsa_executable_destroy(executable));
    return wrong != 0;
}
