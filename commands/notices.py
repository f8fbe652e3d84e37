"""Notices on standard error."""

import logging
import sys
from functools import lru_cache

from ..support.text import printable


@lru_cache(maxsize=1024)
def _say_once(message: str) -> None:
    """The memory is bounded, since a live monitor runs for months."""
    print(f"note: {printable(message)}", file=sys.stderr, flush=True)


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say_once(record.getMessage())
