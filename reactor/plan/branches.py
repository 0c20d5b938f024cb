"""Reads Reactor's own branches: what they hold, whether a person has worked on them, and which name is free."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct

from reactor.errors import ReactorError
from reactor.forge.protocol import PullRequest
from reactor.git.repo import Repo
from reactor.ledger.ledger import Ledger
from reactor.model import Branch, Change, Commit, CommitId, State
from reactor.plan.plan import BranchKind, branch_name, kind_of_branch, short_name
from reactor.remotes.fork import Fork
from reactor.render.revisions import Revision, is_sealed, revisions_in
from reactor.render.text import shorten
from reactor.storage import digest


class OwnBranch(Struct, frozen=True):
    name: str
    # Oldest first.
    commits: tuple[Commit, ...]

    @property
    def tip(self) -> Commit:
        return self.commits[-1]

    @property
    def base(self) -> CommitId:
        return CommitId(self.commits[0].parents[0])

    @property
    def is_untouched(self) -> bool:
        return all(map(is_sealed, self.commits))

    @property
    def revisions(self) -> list[Revision]:
        return [revision for commit in self.commits for revision in revisions_in(commit.message)]

    @property
    def picks(self) -> set[str]:
        return {revision.sha for revision in self.revisions if revision.is_pick}

    @property
    def merged_commit(self) -> str | None:
        return next((commit.parents[1] for commit in self.commits if len(commit.parents) > 1), None)

    def refuse_if_touched(self) -> None:
        if not self.is_untouched:
            raise ReactorError(
                "branch-has-work",
                f"{self.name} holds a person's work ({self.tip.sha[:12]}, {shorten(self.tip.subject, 60)!r}), "
                "so Reactor leaves it as it is.",
                remedy="Go on in that branch, or delete it to start over.",
            )


def read_branch(repo: Repo, name: str, tip: str, target_tip: str) -> OwnBranch:
    commits = repo.log("--first-parent", tip, f"^{target_tip}")
    # A seal covers its commit's parent, so a change anywhere on the branch breaks the newest one. Below the
    # sealed commits lie those of a target that has been rebased since.
    own = list(takewhile(is_sealed, commits)) or commits
    return OwnBranch(name, tuple(reversed(own)))


def published_branch(fork: Fork, name: str, target_tip: str) -> OwnBranch | None:
    """None also for a branch that the target has merged."""
    return _own_branch(fork.repo, name, fork.tips([name]).get(name), target_tip)


def local_branch(fork: Fork, name: str, target_tip: str) -> OwnBranch | None:
    """What a run with --no-submit left."""
    return _own_branch(fork.repo, name, fork.local_branches().get(name), target_tip)


def _own_branch(repo: Repo, name: str, tip: str | None, target_tip: str) -> OwnBranch | None:
    branch = read_branch(repo, name, tip, target_tip) if tip else None
    return branch if branch and branch.commits and branch.commits[0].parents else None


def free_branch(ledger: Ledger, steps: Sequence[Change], *, is_bundle: bool) -> Branch:
    """The usual name, unless other picks are waiting under it."""
    if not steps:
        return branch_name(ledger.target, "bundle")
    shas = {commit.sha for step in steps for commit in step.commits}
    usual = branch_name(ledger.target, f"bundle-{steps[0].sha[:12]}" if is_bundle else short_name(steps[0]))
    other = Branch(f"{usual}-{digest(sorted(shas))[:6]}")
    if other in ledger.fork.listing.branches:
        return other
    existing = published_branch(ledger.fork, usual, ledger.tip)
    strangers = sorted(existing.picks - shas) if existing else []
    if not strangers:
        return usual
    whole = ledger.widened()
    landed = {claim.sha for claims in whole.picked_by.values() for claim in claims if claim.state == State.LANDED}
    return usual if landed.issuperset(strangers) else other


def open_pulls_of_kind(fork: Fork, target: str, kind: BranchKind) -> list[PullRequest]:
    """Oldest first. It costs no call where the fork has no such branch."""
    names = {name for name in fork.own_branches(target) if kind_of_branch(name, target) == kind}
    if fork.forge is None or not names:
        return []
    pulls = [pull for pull in fork.forge.open_pulls() if pull.head_is_ours and pull.head in names]
    return sorted((pull for pull in pulls if pull.base == target), key=lambda pull: pull.number)


def open_bundle_with(ledger: Ledger, wanted: set[str], own_branch: str) -> PullRequest | None:
    """Another open PR that holds all these picks."""
    for pull in open_pulls_of_kind(ledger.fork, ledger.target, BranchKind.BUNDLE):
        branch = published_branch(ledger.fork, pull.head, ledger.tip)
        if pull.head != own_branch and branch and wanted <= branch.picks:
            return pull
    return None
