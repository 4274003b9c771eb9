"""Rows that are read when they are asked for."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import _native


class Listing:
    """Rows of a trace. Give it to pandas, Polars, DuckDB or PyArrow, or iterate over it for dicts.

    It holds no rows. Each use reads the trace anew, on another thread and in bounded memory.
    """

    __module__ = "hsatap"

    def __init__(self, native: _native.Listing) -> None:
        self._native = native

    @property
    def columns(self) -> list[str]:
        """The names of its columns."""
        return self._native.column_names()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Its rows, as the command prints them with `--format json`."""
        columns = self.columns
        for piece in self._native.json_rows():
            for values in json.loads(piece):
                yield dict(zip(columns, values))

    def __arrow_c_schema__(self) -> object:
        return self._native.arrow_schema()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._native.arrow_stream()

    def __repr__(self) -> str:
        return f"<hsatap.Listing of {', '.join(self.columns)}>"
