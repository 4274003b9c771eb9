"""Runs element-wise kernels, a reduction, a product of matrices and a graph."""

import cupy
import workers


def work():
    left = cupy.arange(64 * 64, dtype=cupy.float32).reshape(64, 64)
    right = left * 2 + 1
    (left @ right).sum()

    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        stream.begin_capture()
        cupy.multiply(left, 2, out=right)
        graph = stream.end_capture()
        for _ in range(3):
            graph.launch()
    cupy.cuda.Device().synchronize()


if __name__ == "__main__":
    workers.run(work)
