"""usage: python_frames.py KERNELS

Launches a kernel from many kinds of Python frame. For each launch it prints its process ID and the
stack as `traceback` sees it.
"""

import asyncio
import contextlib
import ctypes
import json
import multiprocessing
import os
import sys
import threading
import traceback

kernels = ctypes.CDLL(sys.argv[1])
libc = ctypes.CDLL(None)


def report():
    """Prints the caller's stack, and returns the null stream."""
    stack = traceback.walk_stack(sys._getframe(1))
    frames = [f"{f.f_code.co_name} at {f.f_code.co_filename}:{line}" for f, line in stack]
    print(json.dumps({"pid": os.getpid(), "stack": frames}), flush=True)


def launch():
    kernels.launch_empty(report())
    return 0


def recurse(depth):
    return recurse(depth - 1) if depth else launch()


def generate():
    yield launch()
    yield from (launch() for _ in range(2))


async def awaited():
    await asyncio.sleep(0)
    launch()


@contextlib.contextmanager
def manager():
    try:
        yield
    finally:
        launch()


class Layer:
    def __init__(self):
        launch()

    def __getitem__(self, index):
        return launch()

    def __del__(self):
        launch()


def 起動():
    launch()


def compare(_left, _right):
    return launch()


def through_c():
    pair = (ctypes.c_int * 2)()
    function = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    libc.qsort(pair, 2, 4, function(compare))


def on_a_native_thread():
    """Python makes a state for such a thread at each callback, and frees it afterwards."""
    start = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda _: launch())
    thread = ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(thread), None, start, None)
    libc.pthread_join(thread, None)


def short_lived_code():
    """Each code object is freed before the next is made, which so gets the same address."""
    for number in range(10, 40):
        exec(compile("pass" + "\n" * number + "launch()", f"made{number % 3}é", "exec"))
    long_function = "def f():\n" + "    x = 1\n" * 500 + "\n" * 300 + "    launch()\nf()"
    exec(compile(long_function, "long", "exec"), globals())


def work():
    recurse(2)
    kernels.hipDeviceSynchronize()


def main():
    # A child of `fork` can use the GPU only if its parent has not.
    for method in ["fork", "spawn"]:
        worker = multiprocessing.get_context(method).Process(target=work)
        worker.start()
        worker.join()
    recurse(30)
    recurse(400)
    list(generate())
    asyncio.run(awaited())
    with manager():
        pass
    # Python rewrites an instruction that has run often.
    for _ in range(40):
        Layer()[0]
    sorted([1], key=lambda _: 起動())
    through_c()
    thread = threading.Thread(target=launch)
    thread.start()
    thread.join()
    for _ in range(3):
        on_a_native_thread()
    short_lived_code()
    work()


if __name__ == "__main__":
    main()
