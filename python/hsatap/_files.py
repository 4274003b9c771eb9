"""The files that the wheel carries for other programs."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def library_path() -> Path:
    """The tracer, for `LD_PRELOAD`. The virtual GPU and the tool for rocprofiler-sdk are beside it."""
    return _PACKAGE / "lib" / "libhsatap.so"


def include_path() -> Path:
    """The folder with the C headers that plugins are built with."""
    return _PACKAGE / "include"
