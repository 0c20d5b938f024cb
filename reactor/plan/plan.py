"""One planned pull request. It holds all that the later stages need, so they can run where there is no token."""

import re
import shlex
from enum import StrEnum

from msgspec import Struct, field

from reactor.forge.protocol import PullRequest
from reactor.model import Branch, Change, Commit, CommitId, State, TreeId
from reactor.plan.request import MergeUpstream, Options
from reactor.remotes.fork import BRANCH_PREFIX
from reactor.render.commands import command_line


class Policy(StrEnum):
    """What the plan's steps become, and what happens to one that conflicts or breaks a test."""

    # One change, perhaps with its prerequisites: all of it goes into the PR, conflict or not.
    WHOLE = "whole"
    # Such a step is left out, and the others go on.
    BUNDLE = "bundle"
    # The same, as in-order work, which moves the frontier and stops at a barrier.
    CATCH_UP = "catch-up"
    # One merge commit.
    MERGE = "merge"


class BranchKind(StrEnum):
    PICK = "pick"
    BUNDLE = "bundle"
    DECISION = "decision"
    MERGE = "merge"


class Hold(Struct, frozen=True):
    """An upstream commit that the target is not getting, or not yet."""

    name: str
    state: State

    def __str__(self) -> str:
        return (
            f"{self.name}, which was left out"
            if self.state == State.LEFT_OUT
            else f"{self.name}, which is {self.state}"
        )


class Plan(Struct, frozen=True, kw_only=True):
    target: Branch
    base: CommitId
    base_tree: TreeId
    branch: Branch
    policy: Policy
    # Oldest first.
    steps: tuple[Change, ...]
    options: Options
    # The branch of the fork that the commits come from; None for upstream.
    source: str | None = None
    # The options by which a command names that source: as they were given, and as commits and PRs have them.
    flags: tuple[str, ...] = ()
    recorded_flags: tuple[str, ...] = ()
    # By upstream commit: why the target has it already.
    present: dict[str, str] = field(default_factory=dict)
    # By upstream commit: the later one that reverts it.
    reverts: dict[str, Commit] = field(default_factory=dict)
    # By upstream commit: the later ones that fix or revert it.
    follow_ups: dict[str, tuple[Commit, ...]] = field(default_factory=dict)
    # By upstream commit: why the pick must be a draft.
    cautions: dict[str, str] = field(default_factory=dict)
    # For a bundle: upstream's commits that the target lacks, oldest first, and those of them that are no step
    # and not simply pending.
    missing: tuple[Commit, ...] = ()
    held: dict[str, Hold] = field(default_factory=dict)
    # By upstream commit: the barrier that it lies behind.
    barred: dict[str, Hold] = field(default_factory=dict)
    # The commits of its open PR that have been deferred or refused since.
    withdrawn: tuple[str, ...] = ()
    # What a conflicting change needs from upstream.
    needs: tuple[Commit, ...] = ()
    merge: MergeUpstream | None = None
    # What a merge reverts again.
    to_revert: tuple[Change, ...] = ()
    warnings: tuple[str, ...] = ()
    # The PR that was open from the branch when the plan was made.
    pull: int | None = None
    # An open bundle that holds these picks already, or for a catch-up, that it would only trail.
    covered_by: PullRequest | None = None
    trails: PullRequest | None = None

    @property
    def asked(self) -> list[Change]:
        return [step for step in self.steps if not step.prerequisite]

    @property
    def commits(self) -> list[Commit]:
        return [commit for step in self.steps for commit in step.commits]

    @property
    def unmet_needs(self) -> list[Commit]:
        return [commit for commit in self.needs if commit not in self.commits]

    @property
    def leaves_out(self) -> bool:
        return self.policy in (Policy.BUNDLE, Policy.CATCH_UP)

    @property
    def is_bundle(self) -> bool:
        return self.leaves_out or (self.policy == Policy.WHOLE and len(self.steps) > 1)

    @property
    def command(self) -> str:
        """The command that makes this plan."""
        if self.merge:
            words = ["merge"]
            if self.merge.exact:
                words += ["--to", self.steps[-1].sha[:12]]
            words += self._reverts()
        elif self.policy == Policy.CATCH_UP:
            words = ["cherrypick", "--num-commits", str(len(self.steps))]
        else:
            words = ["backport", *self._selection()]
        return command_line(words, self.recorded_flags)

    def reference(self, step: Change) -> str:
        """How a marker names a step. In-order work goes by commits, and other work by PRs where it can."""
        return f"#{step.pr}" if step.pr and self.policy != Policy.CATCH_UP else step.sha[:12]

    def selector(self, change: Change) -> str:
        """The options that name one of the plan's changes on its target."""
        return shlex.join([*change.selector.split(), "--target", self.target, *self.recorded_flags])

    def resolve_command(self, change: Change, flags: tuple[str, ...]) -> str:
        """The command with which a person takes over a change's conflict."""
        if self.merge:
            goal = self.steps[-1] if self.merge.exact else change
            words = ["merge", "--to", goal.sha[:12], *self._reverts(), "--pause"]
        elif self.policy == Policy.WHOLE and len(self.steps) > 1:
            words = ["resolve", *self.asked[0].selector.split(), "--with-deps"]
        else:
            words = ["resolve", *change.selector.split()]
        return command_line([*words, "--target", self.target], flags)

    def _reverts(self) -> list[str]:
        return [word for change in self.to_revert for word in ("--revert", str(change.pr))]

    def _selection(self) -> list[str]:
        words = []
        if numbers := [str(change.pr) for change in self.asked if change.pr]:
            words += ["--pr", ",".join(numbers)]
        for change in self.asked:
            if not change.pr:
                words += change.selector.split()
        if self.policy == Policy.BUNDLE:
            words.append("--bundle")
        if len(self.asked) < len(self.steps):
            words.append("--with-deps")
        return words


def short_name(change: Change) -> str:
    return f"pr-{change.pr}" if change.pr else change.sha[:12]


def branch_name(target: str, name: str) -> Branch:
    return Branch(f"{BRANCH_PREFIX}{target}/{name}")


def kind_of_branch(branch: str, target: str) -> BranchKind | None:
    """None for a branch that is not one of Reactor's for this target."""
    folder, _, name = branch.rpartition("/")
    if folder != BRANCH_PREFIX + target:
        return None
    prefix = re.match("(bundle|decision|merge)-", name)
    return BranchKind(prefix[1]) if prefix else BranchKind.PICK
