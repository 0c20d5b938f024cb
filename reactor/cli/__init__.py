"""The command line. Each command parses, calls and shows."""

import gc
import sys


def main() -> None:
    # Imports and histories make millions of objects that live to the end, which the collector would walk again and
    # again. Freezing at the end spares the last such walk.
    gc.set_threshold(200_000, 50, 100)
    from reactor.cli.app import run

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        run(sys.argv[1:])
    finally:
        gc.freeze()
