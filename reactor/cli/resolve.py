"""`reactor resolve`, `reactor continue` and `reactor abort`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from reactor.cli import options as o
from reactor.cli.summary import show_progressed
from reactor.cli.terminal import session
from reactor.engine.engine import Engine
from reactor.engine.handover import Continuation, Handover, hand_over
from reactor.engine.paused import Paused, PausedRun, find_paused
from reactor.engine.reopening import run_to_resolve, run_to_resolve_in_bundle
from reactor.engine.run import Tools
from reactor.errors import Exit, UsageError
from reactor.git.repo import Repo
from reactor.plan.plan import Policy
from reactor.plan.request import Options, Request, pr_numbers
from reactor.resolve.resolution import ResolvedBy
from reactor.workspace import Workspace, WorkspaceOptions

WhichPr = Annotated[str | None, Option("--pr", metavar="N", help="Which one, if several are under way.")]
WhichTarget = Annotated[str | None, Option("--target", "-t", metavar="B", help="Which one, by its target.")]
# A person who takes one PR over has no use for a resolver's attempt at it.
_FIXUPS_ONLY = Tools(here=frozenset([ResolvedBy.FIXUP]))


def resolve(
    pr: o.Prs = None,
    commit_hash: o.Commits = None,
    bundle: Annotated[
        bool, Option("--bundle", help="Work on it in the open bundle that holds it or left it out.")
    ] = False,
    pause: Annotated[bool, Option("--pause", help="With --bundle: go on to the bundle's other conflicts.")] = False,
    target: o.Targets = None,
    dry_run: o.DryRun = False,
    no_submit: o.NoSubmit = False,
    skip_tests: o.SkipTests = False,
    skip_lint: o.SkipLint = False,
    with_deps: o.WithDeps = False,
    note: o.Note = None,
    repo: o.Repo = ".",
    upstream: o.Upstream = None,
    upstream_branch: o.UpstreamBranch = None,
    remote: o.Remote = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Set up a worktree in which to resolve a conflicted backport."""
    with session(json) as terminal:
        options = Options(
            dry_run=dry_run,
            no_submit=no_submit,
            skip_tests=skip_tests,
            skip_lint=skip_lint,
            with_deps=with_deps,
            note=note,
        )
        request = Request(
            prs=tuple(pr or ()), commits=tuple(commit_hash or ()), targets=tuple(target or ()), options=options
        )
        workspace = Workspace(WorkspaceOptions(repo, remote, config, upstream, upstream_branch), terminal.progress)
        engine = Engine(workspace) if bundle else Engine(workspace, _FIXUPS_ONLY)
        run = run_to_resolve_in_bundle(engine, request, pause=pause) if bundle else run_to_resolve(engine, request)
        progressed = hand_over(engine, run)
        show_progressed(terminal, progressed)
        # Setting the worktree up is this command's job, and it is done.
        raise typer.Exit(Exit.DONE if progressed.worktree else progressed.result.exit)


def resume(
    skip: Annotated[bool, Option("--skip", help="Leave this pick out of the bundle, and go on.")] = False,
    publish: Annotated[
        bool, Option("--publish", help="Take this pick, and publish the series so far as a draft.")
    ] = False,
    reason: Annotated[str | None, Option("--reason", metavar="TEXT", help="Why you resolved it so.")] = None,
    pr: WhichPr = None,
    target: WhichTarget = None,
    dry_run: o.DryRun = False,
    no_submit: o.NoSubmit = False,
    skip_tests: o.SkipTests = False,
    skip_lint: o.SkipLint = False,
    retest: o.Retest = False,
    note: o.Note = None,
    repo: o.Repo = ".",
    upstream: o.Upstream = None,
    upstream_branch: o.UpstreamBranch = None,
    remote: o.Remote = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Take your resolution, and go on to the next conflict or to the PR."""
    with session(json) as terminal:
        clone = Repo(Path(repo))
        found = _find(clone, pr, target)
        if found is None:
            raise UsageError(
                "nothing-paused", "No resolution is under way.", remedy="Start one with `reactor resolve --pr N`."
            )
        options = Options(
            dry_run=dry_run,
            no_submit=no_submit,
            skip_tests=skip_tests,
            skip_lint=skip_lint,
            retest=retest,
            note=note,
        )
        with found.lock(wait=False):
            stored = found.load()
            was = stored.place
            place = WorkspaceOptions(
                repo=was.repo if Path(was.repo).is_dir() else str(clone.git_dir),
                remote=remote or was.remote,
                config=config or was.config,
                upstream=upstream or was.upstream,
                upstream_branch=upstream_branch or was.upstream_branch,
            )
            # Most stops of a series never ask the forge.
            workspace = Workspace(place, terminal.progress, expects_api_calls=False)
            is_series = isinstance(stored, Paused) and stored.run.plan.policy != Policy.WHOLE
            engine = Engine(workspace) if is_series else Engine(workspace, _FIXUPS_ONLY)
            handover = Handover(engine, PausedRun(workspace.repo, found.name))
            progressed = handover.resume(stored, Continuation(skip=skip, publish=publish), options, reason)
        show_progressed(terminal, progressed)
        if not progressed.worktree and clone.work_tree == found.folder:
            terminal.say(f"The worktree is removed. Go back with: cd {shlex.quote(place.repo)}")
        raise typer.Exit(progressed.result.exit)


def abort(pr: WhichPr = None, target: WhichTarget = None, repo: o.Repo = ".", json: o.Json = False) -> None:
    """Give the resolution up, and remove its worktree."""
    with session(json) as terminal:
        clone = Repo(Path(repo))
        found = _find(clone, pr, target)
        if found:
            with found.lock(wait=False):
                # From the git folder, since the caller may be in the very worktree that goes.
                PausedRun(Repo(clone.git_dir), found.name).discard()
        terminal.say(f"Removed {found.folder}. Any PR is as it was." if found else "No resolution is under way.")
        terminal.document({"results": [], "worktree": str(found.folder) if found else None})


def _find(clone: Repo, pr: str | None, target: str | None) -> PausedRun | None:
    return find_paused(clone, pr_numbers([pr], None)[0] if pr else None, target)
