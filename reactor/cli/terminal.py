"""All output: live progress and colour in a terminal, plain lines in a log, and errors without a traceback."""

import io
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from reactor.errors import Exit, ReactorError
from reactor.redaction import redact
from reactor.render.text import for_log

SCHEMA = 1
_INTERRUPTED = 130
_STEPS_FOR_A_LINE = 50
_SECONDS_FOR_A_LINE = 60


class Terminal:
    def __init__(self, *, as_json: bool, listing: str = "results") -> None:
        """`listing` is the key of the JSON document's list, which an error leaves empty."""
        self.as_json = as_json
        self._listing = listing
        self._live: Any = None
        self._next_update = 0.0
        self._is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not os.environ.get("CI")

    def progress(self, text: str, /, *, done: int = 0, total: int = 0, is_update: bool = False) -> None:
        if is_update:
            self._update(for_log(text))
            return
        self._next_update = 0.0
        if not self._is_live:
            if not total or (done and done % _STEPS_FOR_A_LINE == 0):
                count = f" ({done} of {total})" if total else ""
                print(for_log(f"reactor: {text}{count}"), file=sys.stderr, flush=True)
            return
        from reactor.cli.live import LiveStep  # rich is slow to import, and a log has no use for it.

        if self._live is None or not total:
            self._finish_step()
            self._live = LiveStep(for_log(text))
        if total:
            self._live.count(for_log(text), done, total)

    def _update(self, text: str) -> None:
        if self._live:
            self._live.describe(text)
        elif time.monotonic() >= self._next_update:
            self._next_update = time.monotonic() + _SECONDS_FOR_A_LINE
            print(f"reactor: {text}", file=sys.stderr, flush=True)

    def say(self, text: str = "", style: str | None = None) -> None:
        """For people. With --json it goes to stderr."""
        self._finish_step()
        self._print(text, style, to_stderr=self.as_json)

    def document(self, document: dict[str, Any]) -> None:
        if self.as_json:
            self._finish_step()
            # `dumps` would hold every token as a string of its own, which for a large ledger doubles the memory.
            json.dump({"schema": SCHEMA, "error": None, **document}, text := io.StringIO(), indent=2)
            # An Actions runner obeys `##[` anywhere in a line.
            print(redact(text.getvalue()).replace("##[", "#\\u0023["))

    def fail(self, error: ReactorError) -> Exit:
        self._finish_step(done=False)
        self._print(f"error: {error.message}", "red", to_stderr=True)
        self.document({"error": {"code": error.code, "message": error.message}, self._listing: []})
        return error.exit

    def _finish_step(self, *, done: bool = True) -> None:
        if self._live:
            step, self._live = self._live, None
            step.stop()
            self._print(f"{'·' if done else '✗'} {step.title}", "dim", to_stderr=True)

    def _print(self, text: str, style: str | None, *, to_stderr: bool) -> None:
        stream = sys.stderr if to_stderr else sys.stdout
        if style and stream.isatty():
            from reactor.cli.live import print_styled

            print_styled(for_log(text), style, to_stderr=to_stderr)
        else:
            print(for_log(text), file=stream, flush=to_stderr)


@contextmanager
def session(as_json: bool, listing: str = "results") -> Iterator[Terminal]:
    """Turns whatever goes wrong inside into a message and an exit status."""
    terminal = Terminal(as_json=as_json, listing=listing)
    try:
        yield terminal
    except (typer.Exit, BrokenPipeError):
        raise
    except ReactorError as error:
        raise typer.Exit(terminal.fail(error)) from None
    except KeyboardInterrupt:
        terminal.fail(ReactorError("interrupted", "Interrupted. It is safe to run again."))
        raise typer.Exit(_INTERRUPTED) from None
    except OSError as error:
        raise typer.Exit(terminal.fail(ReactorError("system", f"{error}. Mend that, and run again."))) from None
    except Exception as error:
        if os.environ.get("REACTOR_DEBUG"):
            raise
        message = f"Unexpected {type(error).__name__}: {error}. Run with REACTOR_DEBUG=1, and report what it prints."
        raise typer.Exit(terminal.fail(ReactorError("internal", message))) from None
