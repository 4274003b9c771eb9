"""An open trace."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from ._filters import Filters, ProcessFilters, Texts, WindowFilters, selection, texts
from ._listing import Listing

if TYPE_CHECKING:
    from typing_extensions import Unpack


def open(path: str | os.PathLike[str], *, allow_damage: bool = False) -> Trace:
    """Opens a trace folder, which may still be being recorded, or another tool's file or folder.

    A listing of a trace with a damaged file ends in an error. With `allow_damage` it has the rows
    of the intact part. A program that crashed or was killed leaves no damage.
    """
    return Trace(path, allow_damage=allow_damage)


class Trace:
    """A trace. Each listing has the columns and the filters of the command of the same name.

    `name`, `pid`, `rank` and `tid` take one value or a list. `from_`, `until` and `last` take a
    time such as "250ms", a number of seconds, or a timedelta.
    """

    __module__ = "hsatap"

    def __init__(self, path: str | os.PathLike[str], *, allow_damage: bool = False) -> None:
        # A traced program that only marks its phases is spared the loading of this.
        from . import _native

        self.path = Path(path).expanduser().absolute()
        self._native = _native.Trace(self.path, allow_damage)

    def __repr__(self) -> str:
        return f"hsatap.open({str(self.path)!r})"

    @property
    def is_virtual(self) -> bool:
        """Whether it was recorded on the virtual GPU, whose times are made up."""
        return self._native.is_virtual()

    def summary(self, **filters: Unpack[WindowFilters]) -> dict[str, Any]:
        """The object that `hsatap summary --format json` prints."""
        text = self._native.summary(selection(filters, WindowFilters))
        return cast("dict[str, Any]", json.loads(text))

    def check(self) -> list[dict[str, Any]]:
        """The rows of `hsatap check`. One whose `level` is "missing" says what the trace lacks."""
        return cast("list[dict[str, Any]]", json.loads(self._native.check()))

    def sql(self, query: str) -> Listing:
        """Runs one SELECT, in SQLite's dialect, on a table for each listing."""
        return Listing(self._native.sql(query))

    def calls(
        self,
        *,
        api: Texts | None = None,
        outermost: bool = False,
        failed: bool = False,
        **filters: Unpack[Filters],
    ) -> Listing:
        """The calls of HIP, HSA, ROCTx and RCCL."""
        return Listing(self._native.calls(selection(filters, Filters), texts(api), outermost, failed))

    def launches(self, **filters: Unpack[Filters]) -> Listing:
        """The kernel dispatches."""
        return self.listing("launches", **filters)

    def kernels(
        self,
        *,
        by: Literal["line", "function", "range"] | None = None,
        own: Texts | None = None,
        **filters: Unpack[Filters],
    ) -> Listing:
        """The kernels by total time or, with `by`, the places that launched them.

        A frame whose file's path contains one of `own` counts as the program's own.
        """
        if by is None:
            return self.listing("kernels", **filters)
        return Listing(self._native.places(by, texts(own), selection(filters, Filters)))

    def copies(self, **filters: Unpack[Filters]) -> Listing:
        """The copies and fills."""
        return self.listing("copies", **filters)

    def ranges(self, **filters: Unpack[Filters]) -> Listing:
        """The ROCTx ranges and marks."""
        return self.listing("ranges", **filters)

    def gemms(self, **filters: Unpack[Filters]) -> Listing:
        """The GEMM problems that Tensile's kernels solved."""
        return self.listing("gemms", **filters)

    def memory(self, *, at: str = "peak") -> Listing:
        """The allocations that were live `at` "peak", "end", "oom" or a time such as "1.5s"."""
        return Listing(self._native.memory(at, selection({}, Filters)))

    def collectives(self, **filters: Unpack[Filters]) -> Listing:
        """Each rank's part in each operation of RCCL."""
        return self.listing("collectives", **filters)

    def ranks(self, **filters: Unpack[WindowFilters]) -> Listing:
        """The ranks of a job, with how long each waited for the others."""
        return Listing(self._native.table("ranks", selection(filters, WindowFilters)))

    def processes(self, **filters: Unpack[ProcessFilters]) -> Listing:
        """The processes."""
        return Listing(self._native.table("processes", selection(filters, ProcessFilters)))

    def objects(self, **filters: Unpack[ProcessFilters]) -> Listing:
        """The code objects that were loaded."""
        return Listing(self._native.table("objects", selection(filters, ProcessFilters)))

    def object_kernels(self, **filters: Unpack[ProcessFilters]) -> Listing:
        """The kernels in those code objects."""
        return Listing(self._native.table("object_kernels", selection(filters, ProcessFilters)))

    def listing(self, table: str, /, **filters: Unpack[Filters]) -> Listing:
        """Any of the tables that `hsatap sql --schema` shows, by its name."""
        return Listing(self._native.table(table, selection(filters, Filters)))
