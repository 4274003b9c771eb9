"""Prints what some things cost this thread in ns, under 30 frames of 30 different functions."""

import ctypes
import statistics
import sys
import time
import traceback

import hsatap

DEPTH = 30
BATCHES = 200

hip = ctypes.CDLL("libamdhip64.so")


def nanoseconds(action, count):
    start = time.thread_time_ns()
    for _ in range(count):
        action()
    return (time.thread_time_ns() - start) / count


def call_with_stack():
    hip.hipFree(None)


def call_without_stack():
    hip.hipGetLastError()


def extract_stack():
    traceback.extract_stack()


def empty_range():
    with hsatap.range("step"):
        pass


def depth():
    assert len(traceback.extract_stack()) == DEPTH


def measure():
    nanoseconds(depth, 1)
    # The two calls take turns, so a change in the machine's speed drops out of their difference.
    differences = []
    for _ in range(BATCHES):
        differences.append(nanoseconds(call_with_stack, 500) - nanoseconds(call_without_stack, 500))
    print("difference", statistics.median(differences))
    for action in (extract_stack, empty_range):
        times = []
        for _ in range(BATCHES):
            times.append(nanoseconds(action, 20))
        print(action.__name__, statistics.median(times))
    sys.stdout.flush()


# The other frames are the module's, `measure`, `nanoseconds` and the action.
inner = measure
for layer in range(DEPTH - 4):
    scope = {"inner": inner}
    exec(compile(f"def layer_{layer}():\n    inner()", f"layer_{layer}.py", "exec"), scope)
    inner = scope[f"layer_{layer}"]
inner()
