"""`reactor backport` and `reactor cherrypick`."""

from typing import Annotated

from typer import Option

from reactor.cli import options as o
from reactor.cli.terminal import session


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
        from reactor.backport import road
        from reactor.backport.request import Options, Request
        from reactor.cli.summary import finish
        from reactor.workspace import Workspace, WorkspaceOptions

        options = Options(
            dry_run, no_submit, skip_tests, skip_lint, retest, with_deps, bundle, not no_resolve, force, note
        )
        request = Request(tuple(pr or ()), tuple(commit_hash or ()), targets=tuple(target or ()), options=options)
        workspace = Workspace(WorkspaceOptions(repo, remote, config, upstream, upstream_branch), terminal.progress)
        finish(terminal, road.backport(workspace, request))


def cherrypick(
    num_commits: Annotated[int, Option("--num-commits", "-n", metavar="N", min=1, help="How many to try.")] = 1,
    from_frontier: Annotated[bool, Option("--from-frontier", help="Pass over pending commits before it.")] = False,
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
        from reactor.backport import road
        from reactor.backport.request import Options, Request
        from reactor.cli.summary import finish
        from reactor.workspace import Workspace, WorkspaceOptions

        options = Options(dry_run, no_submit, skip_tests, skip_lint, retest, with_deps, True, not no_resolve, note=note)
        request = Request(
            next_commits=num_commits, targets=tuple(target or ()), options=options, from_frontier=from_frontier
        )
        workspace = Workspace(WorkspaceOptions(repo, remote, config, upstream, upstream_branch), terminal.progress)
        finish(terminal, road.backport(workspace, request))
