"""The command line. Each command parses, calls and shows."""

import sys


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    from reactor.cli.app import run

    run(sys.argv[1:])
