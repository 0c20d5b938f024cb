"""`reactor demo`."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from reactor.cli import options as o
from reactor.cli.terminal import Terminal, session
from reactor.errors import UsageError


def demo(
    keep: Annotated[
        Path | None, Option(metavar="DIR", help="Leave the sample repositories in this new folder.")
    ] = None,
    json: o.Json = False,
) -> None:
    """Show the whole job on sample repositories, with no token or network."""
    with session(json) as terminal, tempfile.TemporaryDirectory(prefix="reactor-demo-") as temporary:
        if keep and keep.exists():
            raise UsageError("bad-path", f"{keep} exists. Give --keep a new folder.")
        os.environ["REACTOR_CACHE_DIR"] = temporary
        _tour(terminal, (keep or Path(temporary, "sample")).resolve())
        if keep:
            terminal.say(f"\nTry it yourself: cd {keep / 'fork'} && reactor status --upstream ../upstream")


def _tour(terminal: Terminal, folder: Path) -> None:
    from reactor.backport import road
    from reactor.backport.request import Options, Request
    from reactor.backport.result import Result, results_json
    from reactor.cli.status import show_status
    from reactor.cli.summary import show_result
    from reactor.onboarding.sample import make_sample
    from reactor.status.query import Query, status_of
    from reactor.workspace import Workspace, WorkspaceOptions

    fork, upstream = make_sample(folder)
    results: list[Result] = []

    def step(story: str, command: str) -> Workspace:
        terminal.say(f"\n# {story}", "dim")
        terminal.say(f"$ reactor {command}", "bold cyan")
        return Workspace(WorkspaceOptions(str(fork), upstream=str(upstream)), lambda _: None)

    def backport(story: str, command: str, request: Request) -> Result:
        results.extend(road.backport(step(story, command), request))
        show_result(terminal, results[-1])
        return results[-1]

    workspace = step("A sample fork is behind, and one of its tests is red already.", "status --forecast")
    show_status(terminal, status_of(workspace, ["main"], Query(forecast=True))[0], whole=True)
    first = backport("A clean pick. The red test is not held against it.", "backport --pr 101", Request(("101",)))
    assert first.delivery.commit and first.text
    terminal.say("\n# Its commit:", "dim")
    terminal.say(workspace.repo.commit(first.delivery.commit).message)
    terminal.say("# Its pull request:", "dim")
    terminal.say(f"{first.text.title}\n\n{first.text.body.rpartition('<!--')[0].strip()}")
    backport("This one applies cleanly, but breaks a test of the fork.", "backport --pr 102", Request(("102",)))
    backport(
        "A conflict, and what it needs.",
        "backport --pr 104 --dry-run",
        Request(("104",), options=Options(dry_run=True)),
    )
    backport(
        "A conflict that can be explained gets a proposal.",
        "backport --pr 105 --dry-run",
        Request(("105",), options=Options(dry_run=True)),
    )
    backport("The rest, as one bundle.", "cherrypick --num-commits 4", Request(next_commits=4))
    terminal.document(results_json(results))
