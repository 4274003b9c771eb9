"""usage: marked.py [KERNELS]

Uses each of hsatap's markers. With KERNELS it launches a kernel at each point of interest.
"""

import asyncio
import contextlib
import ctypes
import sys

import hsatap

kernels = ctypes.CDLL(sys.argv[1]) if sys.argv[1:] else None


def launch():
    if kernels:
        kernels.launch_empty(None)


@hsatap.range("decorated")
def recurse(depth):
    """Its own words."""
    launch()
    return recurse(depth - 1) if depth else "result"


@hsatap.range("generator")
def generate():
    received = yield 1
    return received


@hsatap.range("stream")
async def stream():
    try:
        yield (yield 1)
    except KeyError:
        yield "caught"


@hsatap.range("first")
async def first(has_begun, may_end):
    has_begun.set()
    await may_end.wait()


async def overlap():
    """The range `first` begins before `second`, and ends inside it."""
    has_begun = asyncio.Event()
    may_end = asyncio.Event()
    task = asyncio.create_task(first(has_begun, may_end))
    await has_begun.wait()
    with hsatap.range("second"):
        may_end.set()
        await task

    items = stream()
    assert await items.asend(None) == 1
    assert await items.asend("sent") == "sent"
    assert await items.athrow(KeyError()) == "caught"
    await items.aclose()


with hsatap.range("step"):
    launch()
    assert recurse(1) == "result"
    assert recurse.__doc__ == "Its own words."
with contextlib.suppress(KeyError), hsatap.range("raises"):
    raise KeyError
hsatap.mark("odd \udc80 é")

with hsatap.range("around a pause"):
    with hsatap.range("into the pause"):
        hsatap.pause()
    launch()
    with hsatap.range("out of the pause"):
        hsatap.resume()
    launch()
launch()

assert list(generate()) == [1]
asyncio.run(overlap())
assert "hsatap._native" not in sys.modules
print("traced" if hsatap.is_traced() else "untraced")
