"""Plans the backports that the labels of just merged PRs ask for."""

from reactor.actions.comments import own_pull_request
from reactor.actions.payload import Event
from reactor.actions.work import Work
from reactor.backport.plan import plan
from reactor.backport.pull_extras import TRIGGER_LABEL
from reactor.backport.request import Options
from reactor.errors import UsageError
from reactor.forge.protocol import Forge, PullRequest
from reactor.remotes.fork import BRANCH_PREFIX
from reactor.workspace import Workspace


def plan_push(workspace: Workspace, github: Forge, event: Event, work: Work) -> list[UsageError]:
    """Returns the labels' mistakes. One of them does not hold up the other backports."""
    ref = event.need("ref", str)
    branch = ref.removeprefix("refs/heads/")
    if branch == ref or event.get("deleted") or branch.startswith(BRANCH_PREFIX):
        return []
    merged: dict[int, PullRequest] = {}
    for sha in _pushed_commits(workspace, event, branch):
        merged |= {pull.number: pull for pull in github.pulls_with_commit(sha) if pull.merged and pull.base == branch}
    mistakes = []
    for pull in merged.values():
        for label in filter(None, map(TRIGGER_LABEL.fullmatch, pull.labels)):
            try:
                work.jobs += plan(workspace, own_pull_request(pull, (label[1],), Options()))
            except UsageError as error:
                mistakes.append(UsageError(error.code, f"The label {label[0]!r} of #{pull.number}: {error.message}"))
    return mistakes


def _pushed_commits(workspace: Workspace, event: Event, branch: str) -> list[str]:
    """From git, because one push can bring several PRs and the payload's list is cut."""
    repo = workspace.repo
    workspace.fork.tip(branch)
    before, after = (repo.find(f"{event.get(key)}^{{commit}}") for key in ("before", "after"))
    if after is None:
        raise UsageError("event", f"The pushed commit is no longer on {branch}, so nothing was backported.")
    return repo.shas("--first-parent", "--reverse", after, f"^{before}") if before else [after]
