"""Ranges, marks and pauses. They call functions of the tracer, if that is preloaded."""

from __future__ import annotations

import ctypes
import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# The flags of code that can give way to another task in the middle of a `with`.
_CAN_AWAIT = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

# These calls are so short that to release the GIL for them would cost more than they do.
_process = ctypes.PyDLL(None)
_IS_TRACED = hasattr(_process, "hsatap_range_push")

if _IS_TRACED:
    _process.hsatap_range_start.restype = ctypes.c_uint64
    _process.hsatap_range_stop.argtypes = [ctypes.c_uint64]


def _encoded(name: object) -> bytes:
    # A name that fails only under the tracer would make tracing harm the program.
    return str(name).encode(errors="backslashreplace")


def is_traced() -> bool:
    """Whether the tracer is preloaded into this process."""
    return _IS_TRACED


def mark(name: str) -> None:
    """Marks this moment in the trace."""
    if _IS_TRACED:
        _process.hsatap_mark(_encoded(name))


def pause() -> None:
    """Stops recording in this process, until `resume`."""
    if _IS_TRACED:
        _process.hsatap_pause()


def resume() -> None:
    """Records again after `pause`, or starts a recording that was made with `--paused`."""
    if _IS_TRACED:
        _process.hsatap_resume()


class range:
    """Names a stretch of the program, as a context manager or a decorator.

    Ranges nest within a thread. Around code that can give way to other code, as a coroutine or a
    generator does, a range lasts from start to end and belongs to no thread.
    """

    __slots__ = ("_name", "_started")

    def __init__(self, name: str) -> None:
        if callable(name):
            raise TypeError('hsatap.range needs a name, as in @hsatap.range("step")')
        self._name = name
        # The IDs of the ranges that coroutines have started with it, by the ID of each one's frame.
        self._started: dict[int, int] = {}

    def __enter__(self) -> None:
        if not _IS_TRACED:
            return
        caller = sys._getframe(1)
        if caller.f_code.co_flags & _CAN_AWAIT and id(caller) not in self._started:
            self._started[id(caller)] = self._start()
        else:
            _process.hsatap_range_push(_encoded(self._name))

    def __exit__(self, *exception: object) -> None:
        if not _IS_TRACED:
            return
        if self._started and id(sys._getframe(1)) in self._started:
            _process.hsatap_range_stop(self._started.pop(id(sys._getframe(1))))
        else:
            _process.hsatap_range_pop()

    def __call__(self, function: Function) -> Function:
        if not _IS_TRACED:
            return function
        if inspect.iscoroutinefunction(function):
            wrapper = self._around_coroutine(function)
        elif inspect.isasyncgenfunction(function):
            wrapper = self._around_async_generator(function)
        elif inspect.isgeneratorfunction(function):
            wrapper = self._around_generator(function)
        else:
            wrapper = self._around_function(function)
        return cast(Function, functools.wraps(function)(wrapper))

    def _start(self) -> int:
        return cast(int, _process.hsatap_range_start(_encoded(self._name)))

    def _around_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def in_range(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        return in_range

    def _around_coroutine(self, function: Callable[..., Any]) -> Callable[..., Any]:
        async def in_range(*arguments: Any, **keywords: Any) -> Any:
            with range(self._name):
                return await function(*arguments, **keywords)

        return in_range

    def _around_generator(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def in_range(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
            started = self._start()
            try:
                return (yield from function(*arguments, **keywords))
            finally:
                _process.hsatap_range_stop(started)

        return in_range

    def _around_async_generator(self, function: Callable[..., Any]) -> Callable[..., Any]:
        async def in_range(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
            # An asynchronous generator has no `yield from`, so what is sent or thrown is passed on.
            inner = function(*arguments, **keywords)
            step = inner.asend(None)
            with range(self._name):
                while True:
                    try:
                        item = await step
                    except StopAsyncIteration:
                        return
                    try:
                        step = inner.asend((yield item))
                    except GeneratorExit:
                        await inner.aclose()
                        raise
                    except BaseException as thrown:  # noqa: BLE001
                        step = inner.athrow(thrown)

        return in_range
