"""The entry point: `voxcascade COMMAND`, or `python cli.py COMMAND` in a checkout."""

import atexit
import gc
import io
import logging
import os
import sys
from pathlib import Path
from types import ModuleType


def _skip_last_collection() -> None:
    """It takes half a second. But torch's compiler, if it is not collected, prints a page of complaints."""
    if "torch" not in sys.modules:
        gc.freeze()


def main() -> None:
    # Importing the libraries makes many objects and no garbage; searching them took a tenth of a short run.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    from voxcascade.commands.app import app
    from voxcascade.commands.notices import Notices
    from voxcascade.support.errors import VoxError
    from voxcascade.support.text import printable

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    logging.getLogger("voxcascade").addHandler(Notices())
    logging.getLogger("voxcascade").propagate = False
    try:
        app(prog_name="voxcascade")
    except VoxError as error:
        sys.exit(f"error: {printable(str(error))}")
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno else error
        sys.exit(printable(f"error: {f'{error.filename}: ' if error.filename else ''}{cause}."))
    except MemoryError:
        sys.exit("error: out of memory. Try --jobs 1, or fewer landmarks or augmented copies in the task.")


if __name__ == "__main__":
    # This checkout is the package, whether or not it, or another copy, is installed.
    sys.modules["voxcascade"] = ModuleType("voxcascade")
    sys.modules["voxcascade"].__path__ = [str(Path(__file__).resolve().parent)]
    main()
