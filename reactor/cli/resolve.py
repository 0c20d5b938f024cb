"""`reactor resolve`, `reactor continue` and `reactor abort`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactor.cli import options as o
from reactor.cli.terminal import Terminal, session
from reactor.errors import Exit, UsageError

if TYPE_CHECKING:
    from reactor.backport.by_hand import Progressed
    from reactor.git.repo import Repo

WhichPr = Annotated[str | None, typer.Option("--pr", metavar="N", help="Which one, if several are under way.")]
WhichTarget = Annotated[str | None, typer.Option("--target", "-t", metavar="B", help="Likewise.")]


def resolve(
    pr: o.Prs = None,
    commit_hash: o.Commits = None,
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
        from reactor.backport import by_hand
        from reactor.backport.request import Options, Request
        from reactor.workspace import Workspace, WorkspaceOptions

        options = Options(dry_run, no_submit, skip_tests, skip_lint, with_deps=with_deps, note=note)
        request = Request(tuple(pr or ()), tuple(commit_hash or ()), targets=tuple(target or ()), options=options)
        workspace = Workspace(WorkspaceOptions(repo, remote, config, upstream, upstream_branch), terminal.progress)
        progressed = by_hand.start(workspace, request)
        _show(terminal, progressed)
        # Setting the worktree up is this command's job, and it is done.
        raise typer.Exit(Exit.DONE if progressed.worktree else progressed.result.exit)


def resume(
    reason: Annotated[str | None, typer.Option("--reason", metavar="TEXT", help="Why you resolved it so.")] = None,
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
    """Finish the resolution: write the commit, run the gate, update the PR."""
    with session(json) as terminal:
        from reactor.backport import by_hand, paused
        from reactor.backport.request import Options
        from reactor.workspace import Workspace, WorkspaceOptions

        clone, folder = _find(repo, pr, target)
        if folder is None:
            raise UsageError("nothing-paused", "No resolution is under way. Start one with `reactor resolve --pr N`.")
        state = paused.load(folder)
        was = state.place
        place = WorkspaceOptions(
            was.repo if Path(was.repo).is_dir() else str(clone.git_dir),
            remote or was.remote,
            config or was.config,
            upstream or was.upstream,
            upstream_branch or was.upstream_branch,
        )
        options = Options(dry_run, no_submit, skip_tests, skip_lint, retest, note=note)
        progressed = by_hand.resume(Workspace(place, terminal.progress), state, options, reason)
        _show(terminal, progressed)
        if not progressed.worktree and clone.work_tree == folder:
            terminal.say(f"The worktree is removed. Go back with: cd {shlex.quote(place.repo)}")
        raise typer.Exit(progressed.result.exit)


def abort(pr: WhichPr = None, target: WhichTarget = None, repo: o.Repo = ".", json: o.Json = False) -> None:
    """Give the resolution up, and remove its worktree."""
    with session(json) as terminal:
        from reactor.backport import paused
        from reactor.git.repo import Repo

        clone, folder = _find(repo, pr, target)
        if folder:
            paused.discard(Repo(clone.git_dir), folder)
        terminal.say(f"Removed {folder}. Any PR is as it was." if folder else "No resolution is under way.")
        terminal.document({"results": [], "worktree": str(folder) if folder else None})


def _find(repo: str, pr: str | None, target: str | None) -> tuple["Repo", Path | None]:
    from reactor.backport.paused import find_paused
    from reactor.backport.request import pr_numbers
    from reactor.git.repo import Repo

    clone = Repo(Path(repo))
    return clone, find_paused(clone, pr_numbers([pr], None)[0] if pr else None, target)


def _show(terminal: Terminal, progressed: "Progressed") -> None:
    from reactor.backport.result import results_json
    from reactor.cli.summary import show_result

    show_result(terminal, progressed.result, advise=False)
    if progressed.worktree:
        terminal.say(f"\n  cd {shlex.quote(str(progressed.worktree))}", "bold")
        terminal.say("Edit the files there, then run `reactor continue`. To give up, run `reactor abort`.")
    terminal.document({**results_json([progressed.result]), "worktree": str(progressed.worktree or "") or None})
