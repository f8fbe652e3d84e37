"""The one error type for mistakes that a user can mend, and the channel for notices."""

import importlib
import logging
from collections.abc import Iterable
from types import ModuleType

notice = logging.getLogger("voxcascade").warning


def fault(kind: str, message: str) -> None:
    """A notice that some of the user's files, labels or times are not used. `inspect` lists these by kind."""
    notice("%s", message, extra={"fault": kind})


class VoxError(ValueError):
    """Bad input. The message is one line that says what is wrong, where, and what to do."""


def listed(items: Iterable[object], most: int = 12) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def import_extra(module: str, *, extra: str, needed_for: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise VoxError(
            f'{needed_for} needs the "{extra}" extra. In the voxcascade checkout, run: pip install ".[{extra}]"'
        ) from error
