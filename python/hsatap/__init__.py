"""Reads hsatap's traces, and marks the phases of a program that is being traced.

    trace = hsatap.open("t")
    frame = polars.DataFrame(trace.launches(name="Cijk*", last="30s"))

    with hsatap.range("step"):
        ...
"""

from ._errors import Error, QueryError, TraceError
from ._files import include_path, library_path
from ._listing import Listing
from ._markers import is_traced, mark, pause, resume
from ._markers import range as range
from ._trace import Trace
from ._trace import open as open

# `open` and `range` are left out, so that `from hsatap import *` does not hide Python's own.
__all__ = [
    "Error",
    "Listing",
    "QueryError",
    "Trace",
    "TraceError",
    "include_path",
    "is_traced",
    "library_path",
    "mark",
    "pause",
    "resume",
]
