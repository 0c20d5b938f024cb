"""Reactor's branches: which name is free, and moving one without losing anyone's work."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from reactor.backport.job import Job, branch_name, short_name
from reactor.errors import ReactorError
from reactor.forge.protocol import PullRequest
from reactor.git.repo import Repo
from reactor.git.transport import BranchMovedError
from reactor.ledger.ledger import Ledger
from reactor.memo import remembered
from reactor.model import Commit
from reactor.render.revisions import is_sealed, revisions_in, unsealed_text
from reactor.render.text import shorten
from reactor.storage import digest, locked
from reactor.workspace import Workspace

_PUSH_ATTEMPTS = 4


@remembered
def commits_on(repo: Repo, tip: str, base: str) -> list[Commit]:
    """Newest first. After a rebase of the target, the old target's commits are not the branch's own."""
    commits = repo.log("--first-parent", tip, f"^{base}")
    return list(takewhile(is_sealed, commits)) or commits


def is_untouched(repo: Repo, tip: str, base: str) -> bool:
    """A seal covers its commit's parent, so a change anywhere on the branch breaks the newest one."""
    return all(map(is_sealed, commits_on(repo, tip, base)))


def picks_on(repo: Repo, tip: str, base: str) -> set[str]:
    messages = (commit.message for commit in commits_on(repo, tip, base))
    return {revision.sha for message in messages for revision in revisions_in(message) if revision.is_pick}


def free_branch(workspace: Workspace, ledger: Ledger, job: Job) -> str:
    """The usual name, unless other picks are waiting under it."""
    if not job.changes:
        return ""
    first, shas = job.changes[0], {commit.sha for commit in job.commits}
    usual = branch_name(job.target, f"bundle-{first.sha[:12]}" if job.is_bundle else short_name(first))
    other = f"{usual}-{digest(sorted(shas))[:6]}"
    tips = workspace.fork.tips([usual, other])
    if usual not in tips or other in tips:
        return other if other in tips else usual
    theirs = picks_on(workspace.repo, tips[usual], job.base) - shas
    landed = {claim.sha for claims in ledger.picked_by.values() for claim in claims if claim.state == "landed"}
    return other if theirs - landed else usual


def open_bundle_with(workspace: Workspace, job: Job) -> PullRequest | None:
    fork = workspace.fork
    wanted = {commit.sha for change in job.asked for commit in change.commits} - job.present.keys()
    if fork.forge is None or not wanted or job.options.force or job.options.no_submit:
        return None
    bundles = [name for name in fork.own_branches(job.target) if "/bundle-" in name and name != job.branch]
    for name, tip in fork.tips(bundles).items():
        if wanted <= picks_on(workspace.repo, tip, job.base) and (pull := fork.forge.open_pull_from(name)):
            return pull
    return None


def refuse_if_touched(repo: Repo, branch: str, tip: str, base: str) -> None:
    if not is_untouched(repo, tip, base):
        commit = repo.commit(tip)
        raise ReactorError(
            "branch-has-work",
            f"{branch} holds a person's work ({tip[:12]}, {shorten(commit.subject, 60)!r}), so Reactor leaves it as "
            "it is. Go on in that branch, or delete it to start over.",
        )


class BranchUpdate:
    """Brings one branch to some new commits. A branch that says the same already is not moved."""

    def __init__(
        self, workspace: Workspace, branch: str, base: str, commits: Sequence[str], own_tip: str | None
    ) -> None:
        """`own_tip` is an unsealed commit that the person who is asking made, and so may replace."""
        self._workspace = workspace
        self._branch = branch
        self._base = base
        self._commits = commits
        self._own_tip = own_tip

    def locally(self) -> str:
        workspace = self._workspace
        with locked(workspace.repo.state_dir / "branches.lock"):
            tip = workspace.fork.local_branches().get(self._branch)
            if tip and self._stands(tip):
                return tip
            workspace.repo.set_branch(self._branch, self._commits[-1], tip)
        return self._commits[-1]

    def push(self, before_moving: Callable[[], None]) -> tuple[str, bool]:
        """The branch's tip afterwards, and whether this moved it."""
        fork = self._workspace.fork
        attempts = _PUSH_ATTEMPTS
        while True:
            tip = fork.tips([self._branch]).get(self._branch)
            if tip and self._stands(tip):
                return tip, False
            before_moving()
            self._workspace.progress(f"Pushing {self._branch}")
            try:
                fork.push(self._branch, self._commits[-1], tip)
            except BranchMovedError:
                if not (attempts := attempts - 1):
                    raise
                fork.look_again()
            else:
                return self._commits[-1], True

    def _stands(self, tip: str) -> bool:
        """Whether the branch can stay. If it cannot, and a person's work is on it, this raises."""
        repo = self._workspace.repo

        def content(commits: list[Commit]) -> list[tuple[str, str, bool]]:
            return [(commit.tree, unsealed_text(commit), is_sealed(commit)) for commit in commits]

        theirs = repo.log("--reverse", "--first-parent", f"--max-count={len(self._commits)}", tip)
        is_same = theirs[0].parents == (self._base,) and content(theirs) == content(repo.commits(self._commits))
        if is_same and self._workspace.committer.would_accept(tip):
            return True
        if tip != self._own_tip:
            refuse_if_touched(repo, self._branch, tip, self._base)
        return False
