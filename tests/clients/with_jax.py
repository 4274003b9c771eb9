"""Runs a compiled function with a product of matrices."""

import jax
import workers


@jax.jit
def layer(inputs, weights):
    return jax.numpy.tanh(inputs @ weights).sum(axis=0)


def work():
    assert jax.default_backend() == "gpu"
    inputs = jax.numpy.ones((64, 64))
    for _ in range(3):
        layer(inputs, inputs).block_until_ready()


if __name__ == "__main__":
    workers.run(work)
