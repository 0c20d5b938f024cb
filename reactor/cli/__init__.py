"""The command line. Each command parses, calls and shows; what it calls is imported only when it runs."""

import sys
from typing import Annotated

import typer

from reactor import __version__
from reactor.cli import backport, decide, demo, doctor, event, init, resolve, status

app = typer.Typer(
    help="Backport upstream changes into a fork: pick, test, and open the PR.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("backport")(backport.backport)
app.command("cherrypick")(backport.cherrypick)
app.command("status")(status.status)
app.command("sync-gap", help="The same as status.")(status.status)
app.command("defer")(decide.defer)
app.command("wont-port")(decide.wont_port)
app.command("resolve")(resolve.resolve)
app.command("continue")(resolve.resume)
app.command("abort")(resolve.abort)
app.command("event")(event.event)
app.command("init")(init.init)
app.command("doctor")(doctor.doctor)
app.command("demo")(demo.demo)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"reactor {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    if "--json" not in sys.argv:
        app(prog_name="reactor")
    try:
        sys.exit(app(prog_name="reactor", standalone_mode=False))
    except Exception as error:
        # Typer does not export the type of its usage errors.
        if not hasattr(error, "format_message"):
            raise
        from reactor.cli.terminal import Terminal
        from reactor.errors import UsageError

        sys.exit(Terminal(as_json=True).fail(UsageError("usage", error.format_message())))
