"""`reactor backport`, `reactor cherrypick` and `reactor merge`."""

from typing import Annotated, NoReturn

import typer
from typer import Option

from reactor.cli import options as o
from reactor.cli.summary import finish, show_progressed
from reactor.cli.terminal import Terminal, session
from reactor.engine.engine import Engine
from reactor.engine.handover import hand_over
from reactor.engine.reopening import only_one, pausing, run_to_extend
from reactor.engine.run import Run
from reactor.errors import UsageError
from reactor.plan.request import CatchUp, MergeUpstream, Options, Request
from reactor.workspace import Workspace, WorkspaceOptions


def backport(
    pr: o.Prs = None,
    commit_hash: o.Commits = None,
    target: o.Targets = None,
    dry_run: o.DryRun = False,
    no_submit: o.NoSubmit = False,
    skip_tests: o.SkipTests = False,
    skip_lint: o.SkipLint = False,
    retest: o.Retest = False,
    with_deps: o.WithDeps = False,
    bundle: o.Bundle = False,
    pause: o.Pause = False,
    no_resolve: o.NoResolve = False,
    force: o.Force = False,
    note: o.Note = None,
    repo: o.Repo = ".",
    upstream: o.Upstream = None,
    upstream_branch: o.UpstreamBranch = None,
    remote: o.Remote = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Backport merged upstream PRs or commits."""
    with session(json) as terminal:
        options = Options(
            dry_run=dry_run,
            no_submit=no_submit,
            skip_tests=skip_tests,
            skip_lint=skip_lint,
            retest=retest,
            with_deps=with_deps,
            bundle=bundle,
            resolve=not no_resolve,
            force=force,
            note=note,
        )
        request = Request(
            prs=tuple(pr or ()), commits=tuple(commit_hash or ()), targets=tuple(target or ()), options=options
        )
        place = WorkspaceOptions(repo, remote, config, upstream, upstream_branch)
        _carry_out(terminal, Engine(Workspace(place, terminal.progress)), request, pause=pause)


def cherrypick(
    num_commits: Annotated[
        int | None, Option("--num-commits", "-n", metavar="N", min=1, help="How many to try. Default: 1.")
    ] = None,
    from_frontier: Annotated[
        bool, Option("--from-frontier", help="Start after the newest in-order pick, and pass over older holes.")
    ] = False,
    pause: o.Pause = False,
    extend: Annotated[bool, Option("--extend", help="Add the next commits to the open bundle.")] = False,
    target: o.Targets = None,
    dry_run: o.DryRun = False,
    no_submit: o.NoSubmit = False,
    skip_tests: o.SkipTests = False,
    skip_lint: o.SkipLint = False,
    retest: o.Retest = False,
    with_deps: o.WithDeps = False,
    bundle: Annotated[bool, Option("--bundle", help="Changes nothing: this is always a bundle.")] = False,
    no_resolve: o.NoResolve = False,
    note: o.Note = None,
    repo: o.Repo = ".",
    upstream: o.Upstream = None,
    upstream_branch: o.UpstreamBranch = None,
    remote: o.Remote = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Take the next pending upstream commits, in order, as one bundle."""
    with session(json) as terminal:
        options = Options(
            dry_run=dry_run,
            no_submit=no_submit,
            skip_tests=skip_tests,
            skip_lint=skip_lint,
            retest=retest,
            with_deps=with_deps,
            bundle=True,
            resolve=not no_resolve,
            note=note,
        )
        catch_up = CatchUp(count=num_commits or 1, from_frontier=from_frontier, with_conflicts=pause)
        request = Request(catch_up=catch_up, targets=tuple(target or ()), options=options)
        engine = Engine(Workspace(WorkspaceOptions(repo, remote, config, upstream, upstream_branch), terminal.progress))
        if extend:
            targets = engine.workspace.fetched_targets(request.targets)
            if len(targets) > 1:
                raise UsageError("one-at-a-time", "Extend one bundle at a time.", remedy="Give one --target.")
            if run := run_to_extend(engine, options, targets[0], num_commits, pause=pause):
                if pause:
                    _with_pauses(terminal, engine, run)
                finish(terminal, [engine.advance(run)])
        _carry_out(terminal, engine, request, pause=pause)


def merge(
    to: Annotated[
        str | None, Option("--to", metavar="REV", help="Merge this very commit, even if it conflicts.")
    ] = None,
    revert: Annotated[
        list[str] | None, Option("--revert", metavar="N", help="Revert this upstream PR after the merge. Repeats.")
    ] = None,
    pause: o.Pause = False,
    target: o.Targets = None,
    dry_run: o.DryRun = False,
    no_submit: o.NoSubmit = False,
    skip_tests: o.SkipTests = False,
    skip_lint: o.SkipLint = False,
    retest: o.Retest = False,
    no_resolve: o.NoResolve = False,
    note: o.Note = None,
    repo: o.Repo = ".",
    upstream: o.Upstream = None,
    upstream_branch: o.UpstreamBranch = None,
    remote: o.Remote = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Merge upstream, as far as it merges cleanly and passes the tests."""
    with session(json) as terminal:
        options = Options(
            dry_run=dry_run,
            no_submit=no_submit,
            skip_tests=skip_tests,
            skip_lint=skip_lint,
            retest=retest,
            resolve=not no_resolve,
            note=note,
        )
        asked = MergeUpstream(to=to, exact=to is not None or pause, revert=tuple(revert or ()))
        request = Request(merge=asked, targets=tuple(target or ()), options=options)
        place = WorkspaceOptions(repo, remote, config, upstream, upstream_branch)
        _carry_out(terminal, Engine(Workspace(place, terminal.progress)), request, pause=pause)


def _carry_out(terminal: Terminal, engine: Engine, request: Request, *, pause: bool) -> NoReturn:
    plans = engine.plan(request)
    if pause:
        _with_pauses(terminal, engine, pausing(engine.start(only_one(plans), may_stay=False)))
    finish(terminal, [engine.execute(plan) for plan in plans])


def _with_pauses(terminal: Terminal, engine: Engine, run: Run) -> NoReturn:
    progressed = hand_over(engine, run)
    show_progressed(terminal, progressed)
    raise typer.Exit(progressed.result.exit)
