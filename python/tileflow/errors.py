"""The exceptions that TileFlow raises."""


class Error(Exception):
    """The base of every TileFlow error."""


class CompileError(Error):
    """The program is malformed, or uses something that TileFlow does not handle."""


class ArgumentError(Error, TypeError, ValueError):
    """An argument or option is missing, or has the wrong type, shape or value."""


class ExecutionError(Error, RuntimeError):
    """A run failed: there is no GPU or no memory, or the simulator found a fault."""


class CheckError(ExecutionError, IndexError):
    """One of the program's checks failed, such as an index out of range."""
