"""Takes a request down the whole road. Every entry point comes through here."""

from collections.abc import Callable

from reactor.backport.branches import refuse_if_touched
from reactor.backport.job import Job
from reactor.backport.pick import no_outside
from reactor.backport.plan import plan
from reactor.backport.publish import publish
from reactor.backport.request import Request
from reactor.backport.result import Result
from reactor.backport.verify import verify
from reactor.errors import ReactorError
from reactor.resolve.resolution import Outside
from reactor.workspace import Workspace


def backport(workspace: Workspace, request: Request) -> list[Result]:
    return [run_job(workspace, job) for job in plan(workspace, request)]


def run_job(workspace: Workspace, job: Job, *, may_open_draft: bool = True, use_command: bool = True) -> Result:
    workspace = workspace.from_own_branch(job.source)

    def stages() -> Result:
        workspace.progress(
            f"Picking {job.changes[0].name if len(job.changes) == 1 else 'the bundle'} onto {job.target}"
        )
        refuse_early(workspace, job)
        outside = resolver_for(workspace, job) if use_command else no_outside
        return publish(workspace, job, outside, verify(workspace, job, outside), may_open_draft=may_open_draft)

    return contained(job, stages)


def contained(job: Job, stages: Callable[[], Result]) -> Result:
    """One job's error does not stop the others."""
    try:
        return stages()
    except ReactorError as error:
        return Result(job, error=error)


def resolver_for(workspace: Workspace, job: Job) -> Outside:
    if not (job.options.resolve and workspace.settings.resolver.command):
        return no_outside
    from reactor.resolve.command import CommandResolver

    return CommandResolver(workspace.fork, workspace.settings.resolver, workspace.progress)


def refuse_early(workspace: Workspace, job: Job) -> None:
    """Spares a long test run whose result could not be pushed."""
    is_needed = any(commit.sha not in job.present for commit in job.commits) and not job.covered_by
    if is_needed and not job.options.is_rehearsal:
        for branch, tip in workspace.fork.tips([job.branch]).items():
            refuse_if_touched(workspace.repo, branch, tip, job.base)
