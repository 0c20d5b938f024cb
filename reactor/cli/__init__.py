"""The command line. Each command parses, calls and shows; what it calls is imported only when it runs."""

import gc
import os
import sys
from contextlib import nullcontext

from reactor.github import courier

_CREDENTIALS = ("GITHUB_TOKEN", "GH_TOKEN", "REACTOR_APP_ID")
_NO_GITHUB = {"-h", "--help", "--version", "abort", "demo", "init"}


def main() -> None:
    # Imports make many objects and no garbage, so the collector is told to look far less often.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    arguments = sys.argv[1:]
    may_call_github = arguments and _NO_GITHUB.isdisjoint(arguments) and any(map(os.environ.get, _CREDENTIALS))
    try:
        with courier.running() if may_call_github else nullcontext():
            from reactor.cli.app import run

            run(arguments)
    finally:
        gc.freeze()  # Spares the interpreter's last collection, which would visit every object.
