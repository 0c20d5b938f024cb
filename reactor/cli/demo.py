"""`reactor demo`."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from reactor.cli import options as o
from reactor.cli.status import show_status
from reactor.cli.stop import show_stop
from reactor.cli.summary import show_result
from reactor.cli.terminal import Terminal
from reactor.engine.engine import Engine
from reactor.engine.inputs import Inputs
from reactor.engine.pause import Continuation, Pause, hand_over
from reactor.engine.result import Result, results_json
from reactor.engine.store import PauseFiles
from reactor.errors import UsageError
from reactor.model import no_progress
from reactor.onboarding.sample import make_sample, resolve_sample_conflict
from reactor.plan.choosing import CatchUp
from reactor.plan.request import Options
from reactor.status.query import Query, status_of
from reactor.workspace import Workspace, WorkspaceOptions


@o.command(place=())
def demo(
    terminal: Terminal,
    keep: Annotated[
        Path | None, Option(metavar="DIR", help="Leave the sample repositories in this new folder.")
    ] = None,
) -> None:
    """Show the whole job on sample repositories, with no token or network."""
    with tempfile.TemporaryDirectory(prefix="reactor-demo-") as temporary:
        if keep and keep.exists():
            raise UsageError("bad-path", f"{keep} exists.", remedy="Give --keep a new folder.")
        # As a user would, so that the demo leaves nothing in their cache.
        os.environ["REACTOR_CACHE_DIR"] = temporary
        # The sample's code is our own, so the demo runs on a machine without a sandbox too.
        os.environ.setdefault("REACTOR_SANDBOX", "optional")
        fork, _ = make_sample((keep or Path(temporary, "sample")).resolve())
        tour = _Tour(terminal, fork)
        tour.show_backports()
        tour.show_catch_up()
        terminal.document(results_json(tour.results))
        if keep:
            terminal.say(f"\nTry it yourself: cd {keep / 'fork'} && reactor status")


class _Tour:
    def __init__(self, terminal: Terminal, fork: Path) -> None:
        self.results: list[Result] = []
        self._terminal = terminal
        self._fork = fork

    def show_backports(self) -> None:
        terminal, dry_run = self._terminal, Options(dry_run=True)
        engine = self._step("A sample fork is behind, and one of its tests is red already.", "status --forecast")
        target = engine.workspace.target("main")
        status = status_of(engine.observer.ledger(target), target, Query(forecast=True), terminal.progress)
        show_status(terminal, status, whole=True)
        first = self._backport("A clean pick. The red test is not held against it.", "101", Options())
        assert first.delivery.commit and first.text
        terminal.say("\n# Its commit:", "dim")
        terminal.say(engine.workspace.repo.commit(first.delivery.commit).message)
        terminal.say("# Its pull request:", "dim")
        terminal.say(f"{first.text.title}\n\n{first.text.body.rpartition('<!--')[0].strip()}")
        self._backport("This one applies cleanly, but breaks a test of the fork.", "102", Options())
        self._backport("A conflict, and what it needs.", "104", dry_run)
        self._backport("A conflict that a rule can explain gets a proposal.", "105", dry_run)

    def show_catch_up(self) -> None:
        engine = self._step("The rest, as one bundle. It pauses at a conflict.", "cherrypick --num-commits 9 --pause")
        request = engine.requests.catch_up(
            engine.workspace.target("main"), CatchUp(count=9, with_conflicts=True), Options()
        )
        paused = hand_over(engine, request, Inputs(pauses_at_any=True))
        assert paused.stop and paused.worktree
        show_stop(self._terminal, paused.result, paused.stop)
        resolve_sample_conflict(paused.worktree)
        engine = self._step("A maintainer edits the file in the worktree, and goes on.", "continue")
        files = PauseFiles(engine.workspace.repo, paused.worktree.name)
        with files.lock(wait=False):
            self._show(Pause(engine, files).resume(Continuation()).result)

    def _backport(self, story: str, pr: str, options: Options) -> Result:
        engine = self._step(story, f"backport --pr {pr}{' --dry-run' if options.dry_run else ''}")
        (request,) = engine.requests.named([engine.workspace.target("main")], [pr], (), options, bundle=False)
        return self._show(engine.carry_out(request))

    def _step(self, story: str, command: str) -> Engine:
        self._terminal.say(f"\n# {story}", "dim")
        self._terminal.say(f"$ reactor {command}", "bold cyan")
        return Engine(Workspace(WorkspaceOptions(str(self._fork)), no_progress))

    def _show(self, result: Result) -> Result:
        self.results.append(result)
        show_result(self._terminal, result)
        return result
