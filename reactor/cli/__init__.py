"""The command line. Each command parses, calls and shows."""

import sys

from reactor.cli.app import run


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    run(sys.argv[1:])
