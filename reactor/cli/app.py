"""The commands, as Typer sees them."""

import sys
from pkgutil import resolve_name
from typing import Annotated

import typer

from reactor import __version__
from reactor.cli.terminal import Terminal
from reactor.errors import UsageError

#: Each command's function in `reactor.cli`. Its module is imported only when it runs.
COMMANDS = {
    "backport": "backport:backport",
    "cherrypick": "backport:cherrypick",
    "merge": "backport:merge",
    "rebase": "backport:rebase",
    "backout": "backport:backout",
    "review": "review:review",
    "status": "status:status",
    "sync-gap": "status:status",
    "defer": "decide:defer",
    "wont-port": "decide:wont_port",
    "resolve": "resolve:resolve",
    "continue": "resolve:resume",
    "abort": "resolve:abort",
    "poll": "event:poll",
    "event": "event:event",
    "init": "init:init",
    "doctor": "doctor:doctor",
    "demo": "demo:demo",
}


def make_app(wanted: str | None = None) -> typer.Typer:
    """With a command's name, only that one is built: Typer spends milliseconds on each."""
    app = typer.Typer(
        help="Backport upstream changes into a fork: pick, test, and open the PR.",
        callback=_before_any_command,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        command = resolve_name(f"reactor.cli.{COMMANDS[name]}")
        description = "The same as status." if name == "sync-gap" else command.__doc__
        # Without a short_help, the list of commands cuts each line off.
        app.command(name, help=description, short_help=description)(command)
    return app


def run(arguments: list[str]) -> None:
    app = make_app(next(iter(arguments), None))
    if "--json" not in arguments:
        app(arguments, prog_name="reactor")
    try:
        sys.exit(app(arguments, prog_name="reactor", standalone_mode=False))
    except Exception as error:
        # Typer does not export the type of its usage errors.
        if not hasattr(error, "format_message"):
            raise
        sys.exit(Terminal(as_json=True).fail(UsageError("usage", error.format_message())))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"reactor {__version__}")
        raise typer.Exit


def _before_any_command(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    pass
