"""`reactor resolve`, `reactor continue` and `reactor abort`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import asdict, replace
from typer import Option

from reactor.cli import options as o
from reactor.cli.stop import show_progressed
from reactor.cli.terminal import Terminal
from reactor.engine.engine import Engine
from reactor.engine.inputs import Inputs, keys_of
from reactor.engine.pause import Continuation, Pause, hand_over
from reactor.engine.requests import changes_of, only_one
from reactor.engine.run import Tools
from reactor.engine.store import PauseFiles, find_paused, open_clone
from reactor.errors import Exit, UsageError
from reactor.git.repo import Repo
from reactor.model import State
from reactor.plan.request import Options, Policy, pr_numbers
from reactor.resolve.resolution import ResolvedBy
from reactor.workspace import Workspace, WorkspaceOptions

WhichPr = Annotated[str | None, Option("--pr", metavar="N", help="Which one, if several are under way.")]
WhichTarget = Annotated[str | None, Option("--target", "-t", metavar="B", help="Which one, by its target.")]
# A person who takes one PR over has no use for a resolver's attempt at it.
_FIXUPS_ONLY = Tools(here=frozenset([ResolvedBy.FIXUP]))


@o.command(*o.TESTING, "with_deps", "note")
def resolve(
    terminal: Terminal,
    place: WorkspaceOptions,
    options: Options,
    pr: o.Prs = None,
    commit_hash: o.Commits = None,
    bundle: Annotated[
        bool, Option("--bundle", help="Work on it in the open bundle that holds it or left it out.")
    ] = False,
    pause: Annotated[bool, Option("--pause", help="With --bundle: go on to the bundle's other conflicts.")] = False,
    target: o.Targets = None,
) -> None:
    """Set up a worktree in which to resolve a conflicted backport."""
    workspace = Workspace(place, terminal.progress)
    engine = Engine(workspace) if bundle else Engine(workspace, _FIXUPS_ONLY)
    chosen = only_one(workspace.fetched_targets(target or ()))
    change = only_one(changes_of(chosen, pr or (), commit_hash or ()))
    if bundle:
        request = engine.requests.bundle_with(chosen, change, options, with_rest=pause)
    else:
        request = engine.requests.single(chosen, change, options)
    keys = keys_of([change])
    progressed = hand_over(engine, request, Inputs(pauses_at_any=pause or not bundle, pauses=keys, requested=keys))
    show_progressed(terminal, progressed)
    # Setting the worktree up is this command's job, and it is done.
    raise typer.Exit(Exit.DONE if progressed.worktree else progressed.result.exit)


@o.command(*o.TESTING, "retest", "note")
def resume(
    terminal: Terminal,
    place: WorkspaceOptions,
    options: Options,
    skip: Annotated[bool, Option("--skip", help="Leave this pick out of the bundle, and go on.")] = False,
    publish: Annotated[
        bool, Option("--publish", help="Publish the series so far as a draft, with this pick if you resolved it.")
    ] = False,
    reason: Annotated[str | None, Option("--reason", metavar="TEXT", help="Why you resolved or skipped it.")] = None,
    defer: Annotated[str | None, Option("--defer", metavar="TEXT", help="Skip it, and record that it waits.")] = None,
    wont_port: Annotated[
        str | None, Option("--wont-port", metavar="TEXT", help="Skip it, and record that the fork refuses it.")
    ] = None,
    pr: WhichPr = None,
    target: WhichTarget = None,
) -> None:
    """Take your resolution, and go on to the next conflict or to the PR."""
    choice = Continuation(skip=skip, publish=publish, reason=reason, options=options)
    for state, why in ((State.DEFERRED, defer), (State.WONT_PORT, wont_port)):
        if why is not None and (choice.reason or not why.strip()):
            raise UsageError(
                "usage", "A decision takes one reason.", remedy="Give it to --defer or to --wont-port alone."
            )
        choice = replace(choice, skip=True, reason=why, decision=state) if why else choice
    clone, here = open_clone(Path(place.repo))
    found = _find(clone, here, pr, target)
    if found is None:
        raise UsageError(
            "nothing-paused", "No resolution is under way.", remedy="Start one with `reactor resolve --pr N`."
        )
    with found.lock(wait=False):
        given = {name: value for name, value in asdict(place).items() if value and name != "repo"}
        place = replace(found.place(), **given)
        workspace = Workspace(place, terminal.progress)
        engine = Engine(workspace, _FIXUPS_ONLY) if found.request().policy == Policy.WHOLE else Engine(workspace)
        progressed = Pause(engine, PauseFiles(workspace.repo, found.name)).resume(choice)
    show_progressed(terminal, progressed)
    if not progressed.worktree and here == found.name:
        terminal.say(f"The worktree is removed. Go back with: cd {shlex.quote(place.repo)}")
    raise typer.Exit(progressed.result.exit)


@o.command(place=("repo",))
def abort(
    terminal: Terminal,
    place: WorkspaceOptions,
    pr: WhichPr = None,
    target: WhichTarget = None,
) -> None:
    """Give the resolution up, and remove its worktree."""
    clone, here = open_clone(Path(place.repo))
    found = _find(clone, here, pr, target)
    if found:
        with found.lock(wait=False):
            found.discard()
    terminal.say(f"Removed {found.folder}. Any PR is as it was." if found else "No resolution is under way.")
    terminal.document({"results": [], "worktree": str(found.folder) if found else None})


def _find(clone: Repo, here: str | None, pr: str | None, target: str | None) -> PauseFiles | None:
    return find_paused(clone, here, pr_numbers([pr], None)[0] if pr else None, target)
