from typing import NoReturn


class Error(Exception):
    """Any failure in zerobind."""

    __module__ = "zerobind"


class InputError(Error, ValueError):
    """An argument is wrong. The session is unchanged."""

    __module__ = "zerobind"


class ModelError(Error):
    """The model cannot be loaded or run."""

    __module__ = "zerobind"


class SetupError(Error):
    """The driver or a library is missing or does not match."""

    __module__ = "zerobind"


class OutOfMemoryError(Error, MemoryError):
    """The GPU or the host has no room."""

    __module__ = "zerobind"


def raise_allocation_failure(error: BaseException) -> NoReturn:
    """Raise what a framework raised while it made the outputs, with running out of memory as our own error."""
    # torch's OutOfMemoryError is no MemoryError.
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        raise OutOfMemoryError(f"no room for the outputs: {error}") from error
    raise error
