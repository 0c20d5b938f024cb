"""Reads our PRs and their branches: what they hold, and whether a person has worked on them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from itertools import takewhile

from msgspec import Struct

from reactor.forge.common import in_utc
from reactor.forge.protocol import BRANCH_PREFIX, PullRequest
from reactor.gate.report import Verdict
from reactor.model import Branch, Change, Commit, CommitId
from reactor.plan.request import Lease, Policy
from reactor.pulls.marker import Marker, marker_in
from reactor.pulls.trailers import own_revisions, trailers_of
from reactor.remotes.fork import Fork
from reactor.render.revisions import Revision, is_sealed
from reactor.resolve.resolution import ResolvedBy


class BranchKind(StrEnum):
    PICK = "pick"
    BUNDLE = "bundle"
    DECISION = "decision"
    MERGE = "merge"
    PROBE = "probe"
    BACKOUT = "backout"
    REBASE = "rebase"


class Ownership(StrEnum):
    """Who may replace a branch."""

    # Every commit is sealed. A resolution by hand in it is read back and carried along.
    REACTOR = "reactor"
    # A single PR that a person resolved. Only `resolve` and `continue` replace it.
    RESOLVER = "resolver"
    # A person has added or amended a commit.
    PERSON = "person"


class OurPull(Struct, frozen=True):
    """One of Reactor's branches with its open PR. Either may be absent."""

    branch: Branch
    tip: CommitId | None = None
    # Those that the target lacks, oldest first. The steps of a bisection come last.
    commits: tuple[Commit, ...] = ()
    pull: PullRequest | None = None
    marker: Marker | None = None

    @property
    def lease(self) -> Lease:
        return Lease(self.branch, self.tip, self.pull.number if self.pull else None)

    @property
    def kind(self) -> BranchKind:
        return kind_of_branch(self.branch)

    @property
    def base(self) -> CommitId | None:
        return self.commits[0].parents[0] if self.commits else None

    @property
    def probes(self) -> tuple[Commit, ...]:
        return tuple(commit for commit in self.commits if trailers_of(commit).is_probe)

    @property
    def series(self) -> tuple[Commit, ...]:
        """The commits without the steps of a bisection."""
        return tuple(commit for commit in self.commits if not trailers_of(commit).is_probe)

    @property
    def revisions(self) -> list[Revision]:
        return [revision for commit in self.commits for revision in own_revisions(commit)]

    @property
    def picks(self) -> set[CommitId]:
        return {CommitId(revision.sha) for revision in self.revisions if revision.is_pick}

    @property
    def merged_commit(self) -> CommitId | None:
        return next((commit.parents[1] for commit in self.commits if len(commit.parents) > 1), None)

    @property
    def resolved_by_hand(self) -> list[Commit]:
        return [commit for commit in self.commits if trailers_of(commit).resolved_by == ResolvedBy.HAND]

    @property
    def ownership(self) -> Ownership:
        if all(map(is_sealed, self.commits)):
            return Ownership.REACTOR
        are_all_picks = all(own_revisions(commit) for commit in self.commits)
        is_single = self.marker is None or self.marker.policy == Policy.WHOLE
        return Ownership.RESOLVER if self.resolved_by_hand and are_all_picks and is_single else Ownership.PERSON

    @property
    def holds_a_persons_work(self) -> bool:
        return self.ownership != Ownership.REACTOR or bool(self.resolved_by_hand)

    @property
    def counts_as_draft(self) -> bool:
        """Whether it takes a draft's place in the queue. One that waits for CI needs nobody's attention yet."""
        # Where the forge has no drafts, only the marker tells.
        is_draft = self.pull is not None and (self.pull.draft or bool(self.marker and self.marker.draft))
        return is_draft and not self.waits_for_ci

    @property
    def waits_for_ci(self) -> bool:
        return self.marker is not None and self.marker.ci == Verdict.PENDING

    @property
    def is_held_by_a_person(self) -> bool:
        """Whether a person has made it a draft, which is theirs to release."""
        return bool(self.pull and self.pull.draft and self.marker and not self.marker.draft)

    @property
    def is_merging(self) -> bool:
        """Whether the forge is to merge it as Reactor wrote it. What a person has changed is their own affair."""
        return self.pull is not None and self.pull.auto_merge and self.ownership == Ownership.REACTOR

    @property
    def is_built_for_its_turn(self) -> bool:
        return bool(self.marker and self.marker.has_turn) and self.waits_for_ci and self.ownership == Ownership.REACTOR

    def is_idle_for(self, seconds: float) -> bool:
        return self.pull is not None and self.pull.updated < in_utc(datetime.now(UTC) - timedelta(seconds=seconds))

    @property
    def is_half_written(self) -> bool:
        """Whether a run died between its writes, so that the PR's text is not about the branch's commits."""
        marker, series = self.marker, self.series
        if marker is None or not series or self.ownership != Ownership.REACTOR:
            return False
        return not marker.digest or (marker.base, marker.tree) not in ((None, None), (self.base, series[-1].tree))


class PullReader:
    """Asks the fork and the forge once, until it is told to look again."""

    def __init__(self, fork: Fork) -> None:
        self._fork = fork
        self._open: list[PullRequest] | None = None
        self._logs: dict[tuple[CommitId, CommitId], list[Commit]] = {}

    def look_again(self) -> None:
        self._fork.look_again()
        self._open = None

    def proposals(self) -> list[PullRequest]:
        """The open PRs from the fork's own branches and the push remote's, oldest first. Others can say anything."""
        if self._open is None:
            pulls = self._fork.forge.open_pulls() if self._fork.forge else []
            self._open = sorted((pull for pull in pulls if pull.head_is_ours), key=lambda pull: pull.number)
        return self._open

    def open_pulls(self) -> list[PullRequest]:
        """Those of them whose branches Reactor can push to."""
        return [pull for pull in self.proposals() if pull.head_is_pushable]

    def targets(self) -> list[Branch]:
        """The branches of the fork for which Reactor has a branch of its own."""
        branches = self._fork.listing.branches
        return sorted(Branch(name) for name in branches if self._fork.own_branches(name))

    def open_on(self, target: Branch) -> list[OurPull]:
        """Reactor's open PRs into a target, oldest first. It costs no call where the fork has no such branch."""
        names = self._fork.own_branches(target)
        pulls = [pull for pull in self.open_pulls() if pull.head in names and pull.base == target] if names else []
        tips = self._fork.tips(pull.head for pull in pulls)
        return [self._read(target, pull.head, tips.get(pull.head), pull) for pull in pulls]

    def beside(self, target: Branch, branch: Branch) -> list[OurPull]:
        """Reactor's other open PRs into a target."""
        if self._fork.own_branches(target) in ([], [branch]):
            return []
        return [each for each in self.open_on(target) if each.branch != branch]

    def at(self, target: Branch, branch: Branch, *, even_if_absent: bool = False) -> OurPull:
        """One branch with its open PR, whatever that PR's base is. Only `even_if_absent` asks about an absent one."""
        forge, tip, pull = self._fork.forge, self._fork.tips([branch]).get(branch), None
        if self._open is not None:
            pull = next((each for each in self.open_pulls() if each.head == branch), None)
        elif forge and (tip or even_if_absent):
            pull = forge.open_pull_from(branch)
        return self._read(target, branch, tip, pull)

    def is_queued(self, ours: OurPull) -> bool:
        """Whether the PR is in the forge's merge queue. It costs a call for a PR that is ready."""
        pull, forge = ours.pull, self._fork.forge
        return pull is not None and forge is not None and not pull.draft and forge.is_in_merge_queue(pull)

    def local(self, target: Branch, branch: Branch) -> OurPull:
        """What a run with --no-submit left in this clone."""
        return self._read(target, branch, self._fork.local_branches().get(branch), None)

    def _read(self, target: Branch, branch: Branch, tip: CommitId | None, pull: PullRequest | None) -> OurPull:
        marker = marker_in(pull.body) if pull else None
        if tip is None:
            return OurPull(branch, pull=pull, marker=marker)
        span = tip, self._fork.tip(target)
        if span not in self._logs:
            self._logs[span] = self._fork.repo.log("--first-parent", tip, f"^{span[1]}")
        return OurPull(branch, tip, _own_commits(self._logs[span], marker), pull, marker)


def _own_commits(newest_first: Iterable[Commit], marker: Marker | None) -> tuple[Commit, ...]:
    """Leaves out the old commits of a target that has been rewritten since the branch was made."""
    commits = list(takewhile(lambda commit: commit.parents and commit.sha != (marker and marker.base), newest_first))
    sealed = list(takewhile(is_sealed, commits))
    # A seal covers its commit's parent, so a change anywhere on the branch breaks the newest one.
    return tuple(reversed(sealed or commits))


def branch_name(target: Branch, name: str) -> Branch:
    return Branch(f"{BRANCH_PREFIX}{target}/{name}")


def short_name(change: Change) -> str:
    return f"pr-{change.pr}" if change.pr else change.sha[:12]


def probe_branch(branch: Branch) -> Branch:
    """Where a PR's bisection goes on, if its own branch cannot hold it."""
    folder, _, name = branch.rpartition("/")
    return Branch(f"{folder}/{BranchKind.PROBE}-{name}")


def kind_of_branch(branch: Branch) -> BranchKind:
    prefix = re.match(f"({'|'.join(kind for kind in BranchKind)})-", branch.rpartition("/")[2])
    return BranchKind(prefix[1]) if prefix else BranchKind.PICK
