"""The command's filters as keyword arguments, and their translation for the native module."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, TypedDict, Union

Texts = Union[str, Iterable[str]]
Numbers = Union[int, Iterable[int]]
# Text such as "250ms", a number of seconds, or a timedelta.
Time = Union[str, float, timedelta]


class ProcessFilters(TypedDict, total=False):
    """Which processes."""

    pid: Numbers | None
    rank: Numbers | None


class WindowFilters(ProcessFilters, total=False):
    """Which processes, and which part of the trace's time."""

    from_: Time | None
    until: Time | None
    last: Time | None


class Filters(WindowFilters, total=False):
    """Which events."""

    name: Texts | None
    tid: Numbers | None


def texts(value: Texts | None) -> list[str]:
    """One text or several, as a list."""
    if value is None:
        return []
    return [value] if isinstance(value, str) else list(value)


def _numbers(key: str, value: Any) -> list[int]:
    if value is None:
        return []
    is_several = isinstance(value, Iterable) and not isinstance(value, str)
    try:
        numbers = [operator.index(item) for item in (value if is_several else [value])]
    except TypeError:
        raise TypeError(f"{key}: {value!r} is neither an integer nor a list of them") from None
    if not all(0 <= number < 2**32 for number in numbers):
        raise ValueError(f"{key}: {value!r} is out of range")
    return numbers


def _time(value: Time | None) -> str | None:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if value is None or isinstance(value, str):
        return value
    return f"{value:.9f}"


def selection(given: Mapping[str, Any], allowed: type[ProcessFilters]) -> dict[str, object]:
    """Checks some filters, and gives every one in the form that the native module takes."""
    known = list(allowed.__annotations__)
    for key in given:
        if key not in known:
            raise TypeError(f"there is no filter `{key}` here, only {', '.join(known)}")

    selected: dict[str, Any] = {"name": texts(given.get("name"))}
    for key in ("pid", "rank", "tid"):
        selected[key] = _numbers(key, given.get(key))
    for key, values in selected.items():
        # The native module takes an empty list as no filter, which is not what was asked for.
        if not values and given.get(key) is not None:
            raise ValueError(f"{key}: the list is empty, so nothing could pass")
    for key in ("from_", "until", "last"):
        selected[key] = _time(given.get(key))
    return selected
