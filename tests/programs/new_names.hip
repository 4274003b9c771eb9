// Kernels whose mangled names use what C++20 added.
// flags: -std=c++20
#include <hip/hip_runtime.h>

#include <concepts>

template <std::floating_point T>
__global__ void constrained(T*) {}

template <class T>
    requires(sizeof(T) == 2)
__global__ void required(T*) {}

struct Tile {
    int rows, columns;
};

template <Tile tile>
__global__ void tiled() {}

template <auto value>
__global__ void deduced() {}

template <class Body>
__global__ void for_each(Body) {}

int main() {
    constrained<float><<<1, 1>>>(nullptr);
    required<_Float16><<<1, 1>>>(nullptr);
    required<__bf16><<<1, 1>>>(nullptr);
    tiled<Tile{16, 8}><<<1, 1>>>();
    deduced<3><<<1, 1>>>();
    for_each<<<1, 1>>>([] __device__<class T>(T) {});
    return hipDeviceSynchronize();
}
