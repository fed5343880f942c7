"""Imported with the first line that ONNX Runtime logs, since `logging` would slow `import zerobind`."""

import logging

_logger = logging.getLogger("zerobind")
_logger.addHandler(logging.NullHandler())


def log(severity: int, message: str) -> None:
    _logger.log(logging.DEBUG + 10 * severity, "%s", message)
