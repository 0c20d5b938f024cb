"""The commands that ask for a PR: `backport`, `cherrypick`, `merge`, `rebase` and `backout`."""

from typing import Annotated, NoReturn

import typer
from msgspec.structs import replace
from typer import Option

from reactor.cli import options as o
from reactor.cli.summary import finish
from reactor.cli.terminal import Terminal
from reactor.engine.engine import Engine
from reactor.engine.inputs import Inputs, keys_of
from reactor.engine.requests import only_one
from reactor.errors import UsageError
from reactor.plan.choosing import CatchUp
from reactor.plan.request import MergeUpstream, Options, Request
from reactor.workspace import Workspace, WorkspaceOptions

_AT_ANY_CONFLICT = Inputs(pauses_at_any=True)


@o.command(*o.TESTING, "retest", "with_deps", "no_resolve", "force", "note")
def backport(
    terminal: Terminal,
    place: WorkspaceOptions,
    options: Options,
    pr: o.Prs = None,
    commit_hash: o.Commits = None,
    target: o.Targets = None,
    bundle: Annotated[bool, Option("--bundle", help="One PR for all that was asked for.")] = False,
    pause: o.PauseFlag = False,
) -> None:
    """Backport merged upstream PRs or commits."""
    engine = Engine(Workspace(place, terminal.progress))
    targets = engine.workspace.fetched_targets(target or ())
    requests = engine.requests.named(targets, pr or (), commit_hash or (), options, bundle=bundle)
    _carry_out(terminal, engine, requests, _AT_ANY_CONFLICT if pause else None)


@o.command(*o.TESTING, "retest", "with_deps", "no_resolve", "note")
def cherrypick(
    terminal: Terminal,
    place: WorkspaceOptions,
    options: Options,
    num_commits: Annotated[
        int | None, Option("--num-commits", "-n", metavar="N", min=1, help="How many to try. Default: 1.")
    ] = None,
    until: Annotated[
        str | None, Option("--until", metavar="REV", help="Up to this upstream commit or tag, in place of a count.")
    ] = None,
    from_frontier: Annotated[
        bool, Option("--from-frontier", help="Start after the newest in-order pick, and pass over older holes.")
    ] = False,
    pause: o.PauseFlag = False,
    extend: Annotated[bool, Option("--extend", help="Add the next commits to the open bundle.")] = False,
    target: o.Targets = None,
    bundle: Annotated[bool, Option("--bundle", help="Changes nothing: this is always a bundle.")] = False,
) -> None:
    """Take the next pending upstream commits, in order, as one bundle."""
    if until and num_commits:
        raise UsageError("usage", "--until stands in place of --num-commits.", remedy="Give only one of them.")
    asked = CatchUp(count=num_commits or 0, until=until, from_frontier=from_frontier, with_conflicts=pause)
    engine = Engine(Workspace(place, terminal.progress))
    targets = engine.workspace.fetched_targets(target or ())
    if extend and len(targets) > 1:
        raise UsageError("one-at-a-time", "Extend one bundle at a time.", remedy="Give one --target.")
    if extend and (extension := engine.requests.extension(targets[0], asked, options)):
        request, added = extension
        if not added:
            terminal.say("No later commit is pending.")
        _carry_out(terminal, engine, [request], Inputs(pauses=keys_of(added)) if pause else None)
    asked = replace(asked, count=num_commits or 1)
    requests = [engine.requests.catch_up(each, asked, options) for each in targets]
    _carry_out(terminal, engine, requests, _AT_ANY_CONFLICT if pause else None)


@o.command(*o.TESTING, "retest", "no_resolve", "note")
def merge(
    terminal: Terminal,
    place: WorkspaceOptions,
    options: Options,
    to: Annotated[
        str | None, Option("--to", metavar="REV", help="Merge this very commit, even if it conflicts.")
    ] = None,
    revert: Annotated[
        list[str] | None, Option("--revert", metavar="N", help="Revert this upstream PR after the merge. Repeats.")
    ] = None,
    pause: o.PauseFlag = False,
    target: o.Targets = None,
) -> None:
    """Merge upstream, as far as it merges cleanly and passes the tests."""
    asked = MergeUpstream(to=to, exact=to is not None or pause, revert=tuple(revert or ()))
    engine = Engine(Workspace(place, terminal.progress))
    requests = [engine.requests.merge(each, asked, options) for each in engine.workspace.fetched_targets(target or ())]
    _carry_out(terminal, engine, requests, _AT_ANY_CONFLICT if pause else None)


@o.command(*o.TESTING, "retest", "no_resolve", "note")
def rebase(
    terminal: Terminal,
    place: WorkspaceOptions,
    options: Options,
    source: Annotated[str, Option("--from", metavar="BRANCH", help="The branch with the fork's own commits.")],
    target: Annotated[str, Option("--target", "-t", metavar="BRANCH", help="The branch to carry them onto.")],
    onto: Annotated[
        str | None, Option("--onto", metavar="REV", help="Where a new target starts. Default: upstream's tip.")
    ] = None,
    pause: o.PauseFlag = False,
) -> None:
    """Carry the fork's own commits onto another branch."""
    engine = Engine(Workspace(place, terminal.progress))
    request = engine.requests.rebase(source, target, onto, options)
    _carry_out(terminal, engine, [request], _AT_ANY_CONFLICT if pause else None)


@o.command(*o.TESTING, "retest", "no_resolve")
def backout(
    terminal: Terminal,
    place: WorkspaceOptions,
    options: Options,
    pr: o.Prs = None,
    commit_hash: o.Commits = None,
    reason: Annotated[str, Option("--reason", metavar="TEXT", help="Why it has to go.")] = "",
    target: o.Targets = None,
    pause: o.PauseFlag = False,
) -> None:
    """Undo an upstream change that has landed."""
    engine, options = Engine(Workspace(place, terminal.progress)), replace(options, note=reason)
    targets = engine.workspace.fetched_targets(target or ())
    requests = [engine.requests.backout(each, pr or (), commit_hash or (), options) for each in targets]
    _carry_out(terminal, engine, requests, _AT_ANY_CONFLICT if pause else None)


def _carry_out(terminal: Terminal, engine: Engine, requests: list[Request], pauses: Inputs | None) -> NoReturn:
    """`pauses` says where to stop for the person, if anywhere."""
    if pauses is None:
        finish(terminal, [engine.carry_out(request) for request in requests])
    # These would slow the start of every run that cannot pause.
    from reactor.cli.stop import show_progressed
    from reactor.engine.pause import hand_over

    progressed = hand_over(engine, only_one(requests), pauses)
    show_progressed(terminal, progressed)
    raise typer.Exit(progressed.result.exit)
