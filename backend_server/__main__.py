"""The `splatween` program."""

import atexit
import contextlib
import os
import sys

from .cli import main


def program() -> None:
    status = 1

    @atexit.register  # before any other, so that it runs last
    def leave() -> None:
        """Taking torch's modules apart would take most of a second."""
        with contextlib.suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)

    try:
        status = main()
    except SystemExit as ended:
        status = int(ended.code or 0)


if __name__ == "__main__":
    program()
