"""The options that commands share, and the decorator that gives them to a command."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from typer import Option

from reactor.cli.terminal import session
from reactor.plan.request import Options
from reactor.workspace import WorkspaceOptions

Command = Callable[..., None]

Prs = Annotated[
    list[str] | None, Option("--pr", metavar="N", help="An upstream PR: 10849, #10849, a URL or a comma list. Repeats.")
]
Commits = Annotated[list[str] | None, Option("--commit-hash", metavar="SHA", help="An upstream commit. Repeats.")]
Targets = Annotated[list[str] | None, Option("--target", "-t", metavar="B", help="A branch of the fork. Repeats.")]
PauseFlag = Annotated[bool, Option("--pause", help="Stop at a conflict, for you to resolve and `continue`.")]

# By the name of its field, each option's placeholder and help. One without a placeholder is a flag.
_SHARED = {
    "dry_run": (None, "Work the result out. Test nothing and publish nothing. A model is still asked, and paid."),
    "no_submit": (None, "Leave a local branch. Write nothing to the forge."),
    "skip_tests": (None, "Skip the gate."),
    "skip_lint": (None, "Skip the gate's lint checks."),
    "retest": (None, "Run the checks even where their results are cached."),
    "with_deps": (None, "Also take the missing prerequisites."),
    "no_resolve": (None, "No automatic conflict resolution."),
    "force": (None, "Pick even what has landed, or is in an open bundle."),
    "note": ("TEXT", "An extra paragraph for the commit message."),
    "repo": ("PATH", "The fork's clone, if not the current folder."),
    "upstream": ("X", "OWNER/NAME, a git URL or a path."),
    "upstream_branch": ("B", "The branch that changes come from."),
    "remote": ("NAME", "The fork's remote, if not origin."),
    "push_remote": ("NAME", "Push to this remote, and open the PR from there."),
    "config": ("FILE", "Settings, if not .reactor/config.toml."),
    "json": (None, "Print one JSON document, and nothing else, on stdout."),
}
PLACE = ("repo", "upstream", "upstream_branch", "remote", "push_remote", "config")
PUBLISHING = ("dry_run", "no_submit")
TESTING = (*PUBLISHING, "skip_tests", "skip_lint")


def command(*names: str, place: tuple[str, ...] = PLACE, listing: str = "results") -> Callable[[Command], Command]:
    """Gives a command `--json` and the shared options of these names, and turns its errors into messages.

    The function may take a `terminal`, the `place` to work in, and the `options` of a run.
    """

    def decorate(function: Command) -> Command:
        declared = signature(function).parameters

        @wraps(function)
        def run(json: bool, **given: Any) -> None:
            where = {name: value for name in place if (value := given.pop(name)) is not None}
            how = {name: given.pop(name) for name in names}
            resolve = not how.pop("no_resolve", False)
            with session(json, listing) as terminal:
                shared = {
                    "terminal": terminal,
                    "place": WorkspaceOptions(**where),
                    "options": Options(**how, resolve=resolve),
                }
                function(**given, **{name: value for name, value in shared.items() if name in declared})

        own = (each for each in declared.values() if each.name not in ("terminal", "place", "options"))
        parameters = [*own, *map(_parameter, (*names, *place, "json"))]
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _parameter(name: str) -> Parameter:
    placeholder, text = _SHARED[name]
    option = Option(f"--{name.replace('_', '-')}", metavar=placeholder, help=text)
    annotation = Annotated[str | None, option] if placeholder else Annotated[bool, option]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None if placeholder else False, annotation=annotation)
