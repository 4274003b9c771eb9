"""The exceptions. The native module raises them by these names."""


class Error(Exception):
    """The base of hsatap's exceptions."""

    __module__ = "hsatap"


class TraceError(Error):
    """A path is not a trace, cannot be read, or is damaged."""

    __module__ = "hsatap"


class QueryError(Error):
    """A query is wrong, or a filter names a process that the trace does not have."""

    __module__ = "hsatap"
