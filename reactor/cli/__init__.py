"""The command line. Each command parses, calls and shows."""

import gc
import sys


def main() -> None:
    # Imports and the ledger make many objects and few cycles, so this comes first.
    gc.set_threshold(200_000)
    from reactor.cli.app import run

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        run(sys.argv[1:])
    finally:
        gc.freeze()  # Spares the collections at exit.
