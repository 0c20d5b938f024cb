"""What a request comes to on the target as it is now. A plan is never stored: each run makes its own."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from reactor.model import Branch, Change, Commit, CommitId, State, TreeId
from reactor.pick.picker import Picker
from reactor.pick.route import Waypoint, after_squashed_merges
from reactor.plan.request import MergeUpstream, Options, Policy, Request
from reactor.plan.series import Action, Pick, Series
from reactor.render.commands import command_line, naming_options


class Hold(Struct, frozen=True):
    """An upstream commit that the target is not getting, or not yet."""

    name: str
    state: State

    def __str__(self) -> str:
        return f"{self.name}, which {'was left out' if self.state == State.LEFT_OUT else f'is {self.state}'}"


class Withdrawal(Struct, frozen=True):
    """A change that was asked for, and is no longer wanted."""

    change: Change
    # Such as "it is wont-port on main by now".
    reason: str
    # What upstream has in its place, if it has rewritten the change.
    successor: Commit | None = None


class Findings(Struct, frozen=True, kw_only=True):
    """What the ledger says of upstream's commits, as far as it bears on picking them. All go by upstream commit."""

    # Why the target has it already.
    present: dict[CommitId, str] = field(default_factory=dict)
    # Why the target should have it already. That holds unless its patch still applies.
    claimed: dict[CommitId, str] = field(default_factory=dict)
    # The later commit that reverts it.
    reverts: dict[CommitId, Commit] = field(default_factory=dict)
    # The later commits that fix or revert it.
    follow_ups: dict[CommitId, tuple[Commit, ...]] = field(default_factory=dict)
    # Why its pick must be a draft.
    cautions: dict[CommitId, str] = field(default_factory=dict)
    # For a bundle or a conflict: all that the target lacks, oldest first.
    missing: tuple[Commit, ...] = ()
    # For a bundle: those of them that are not simply pending.
    held: dict[CommitId, Hold] = field(default_factory=dict)
    # The barrier that it lies behind.
    barred: dict[CommitId, Hold] = field(default_factory=dict)
    # For what a renewed bundle had left out: the open PR that holds it by now.
    taken_over: dict[CommitId, int] = field(default_factory=dict)
    # The later step of the same plan that reverts it, even if upstream has relanded it since.
    cancelled_by: dict[CommitId, Commit] = field(default_factory=dict)
    # For a back-out: the fork's commit that brought it and nothing else.
    landed_as: dict[CommitId, Commit] = field(default_factory=dict)


class _Plan(Struct, frozen=True, kw_only=True):
    request: Request
    base: CommitId
    base_tree: TreeId
    # Oldest first.
    steps: tuple[Change, ...]
    findings: Findings = Findings()
    withdrawn: tuple[Withdrawal, ...] = ()
    # What a conflicting change needs from upstream.
    needs: tuple[Commit, ...] = ()
    warnings: tuple[str, ...] = ()
    # Why the PR must be a draft, whatever comes of the steps.
    cautions: tuple[str, ...] = ()

    @property
    def target(self) -> Branch:
        return self.request.target

    @property
    def policy(self) -> Policy:
        return self.request.policy

    @property
    def options(self) -> Options:
        return self.request.options

    @property
    def action(self) -> Action:
        """What is done with the commits of a step."""
        return Action.REVERT if self.policy == Policy.BACKOUT else Action.PICK

    @property
    def asked(self) -> list[Change]:
        return [step for step in self.steps if not step.prerequisite]

    @property
    def commits(self) -> list[Commit]:
        return [commit for step in self.steps for commit in step.commits]

    @property
    def wanted(self) -> list[CommitId]:
        """The upstream commits that the run will try to bring."""
        untried = {*self.findings.present, *self.findings.barred, *self.findings.taken_over}
        return [each.sha for each in self.commits if each.sha not in untried]

    @property
    def unmet_needs(self) -> list[Commit]:
        return [commit for commit in self.needs if commit not in self.commits]

    @property
    def is_bundle(self) -> bool:
        return self.policy.is_bundle or (self.policy == Policy.WHOLE and len(self.steps) > 1)

    def on(self, base: CommitId, tree: TreeId) -> Self:
        """The same plan on an older commit of the target, for which there are verdicts."""
        return replace(self, base=base, base_tree=tree)

    def patch_of(self, picker: Picker, action: Action, commit: Commit) -> Commit:
        """The change that a pick is meant to make, as one commit."""
        if action == Action.REVERT:
            landing = self.findings.landed_as.get(commit.sha)
            return picker.inverse_of_own(landing) if landing else picker.inverse(commit)
        return picker.as_one_commit(commit, self.start(picker)) if action == Action.MERGE else commit

    def start(self, picker: Picker) -> CommitId:
        """The base, with all the history that it stands for."""
        return self.base

    def lacking_follow_ups(self, series: Series, pick: Pick) -> tuple[list[Commit], list[Commit]]:
        """Upstream's later revert of a pick, and its later fixes, but for those that the series brings too."""
        later = self.findings.follow_ups.get(pick.commit.sha, ()) if pick.arrives else ()
        lacking = [
            each for each in later if all(other.commit.sha != each.sha or other.is_left_out for other in series.picks)
        ]
        revert = self.findings.reverts.get(pick.commit.sha)
        return [each for each in lacking if each == revert], [each for each in lacking if each != revert]

    def selector(self, change: Change) -> str:
        """The options that name one of the plan's changes on its target."""
        return shlex.join([*change.selector.split(), "--target", self.target, *self.request.recorded_flags])


class PickPlan(_Plan, frozen=True, kw_only=True, tag=True):
    """Each step's commits are picked."""

    # The options with which `reactor cherrypick` begins with exactly these steps. None if there are no such.
    catch_up_flags: tuple[str, ...] | None = None
    # A named change is known to conflict.
    has_conflicts: bool = False

    def command(self, series: Series) -> str:
        """The command that takes the same commits."""
        if self.policy == Policy.BACKOUT:
            return self._backout_command(self.request.recorded_flags)
        if self.catch_up_flags is not None:
            count = sum(pick.is_taken or pick.is_left_out or pick.raw is not None for pick in series.picks)
            words = ["cherrypick", "--num-commits", str(max(count, 1)), *self.catch_up_flags]
        else:
            words = ["backport", *_naming(self.asked), *["--bundle"] * self.policy.is_bundle]
        return command_line(words + ["--with-deps"] * (len(self.asked) < len(self.steps)), self.request.recorded_flags)

    def resolve_command(self, change: Change, flags: Sequence[str]) -> str:
        """The command with which a person takes over a change's conflict."""
        if self.policy == Policy.BACKOUT:
            return self._backout_command(["--pause", *flags])
        if self.policy == Policy.WHOLE and len(self.steps) > 1:
            words = [*self.asked[0].selector.split(), "--with-deps"]
        else:
            words = change.selector.split()
        return command_line(["resolve", *words, "--target", self.target], flags)

    def _backout_command(self, flags: Sequence[str]) -> str:
        reason = self.options.note or ""
        return command_line(["backout", *_naming(self.steps), "--reason", reason, "--target", self.target], flags)


class RebasePlan(_Plan, frozen=True, kw_only=True, tag=True):
    """Each step is one of the fork's own commits, which keeps its message."""

    # Where the branch that they come from stands.
    source_tip: CommitId

    def command(self, series: Series) -> str:
        return self._command(self.request.recorded_flags)

    def resolve_command(self, change: Change, flags: Sequence[str]) -> str:
        return self._command(["--pause", *flags])

    @property
    def finishing_command(self) -> str:
        """What moves the rebased branch to the result, unless it has gained a commit meanwhile."""
        branch = f"refs/heads/{self.request.source}"
        fetch = ["git", "fetch", "origin", f"refs/heads/{self.target}"]
        push = ["git", "push", f"--force-with-lease={branch}:{self.source_tip}", "origin", f"FETCH_HEAD:{branch}"]
        return f"{shlex.join(fetch)} &&\n{shlex.join(push)}"

    def _command(self, flags: Sequence[str]) -> str:
        return command_line(["rebase", "--from", str(self.request.source), "--target", self.target], flags)


class Unwanted(Struct, frozen=True):
    """An upstream commit that a merge makes an ancestor of the target, and whose change it must not bring."""

    commit: Commit
    reason: str


class MergePlan(_Plan, frozen=True, kw_only=True, tag=True):
    """The steps are merged with one merge commit. The request's changes are then reverted."""

    waypoints: tuple[Waypoint, ...] = ()
    # Oldest first. Some may lie before the steps, in a merge that was squashed, or inside one of upstream's merges.
    unwanted: tuple[Unwanted, ...] = ()
    # The steps that the target has picked already.
    picked: frozenset[CommitId] = frozenset()
    # For the bot: the runs of steps that are one upstream PR, around its conflicts. A job with no token cannot ask.
    runs: tuple[tuple[CommitId, ...], ...] = ()

    @property
    def merge(self) -> MergeUpstream:
        assert self.request.merge
        return self.request.merge

    @property
    def wanted(self) -> list[CommitId]:
        needless = self.picked.union(each.commit.sha for each in self.unwanted)
        return [step.sha for step in self.steps if step.sha not in needless]

    @property
    def reverts(self) -> list[tuple[Change, Commit]]:
        """The commits that were asked to be reverted, newest first, each with its change."""
        changes = in_upstreams_order(self.request.changes, self.commits)
        return [(change, commit) for change in changes for commit in change.commits][::-1]

    def start(self, picker: Picker) -> CommitId:
        return after_squashed_merges(picker, self.base, self.waypoints)

    def command(self, series: Series) -> str:
        """The command that merges the same commits."""
        goal = ["--to", self.steps[-1].sha[:12]] if self.merge.exact else []
        return command_line(["merge", *goal, *self._revert_options()], self.request.recorded_flags)

    def resolve_command(self, change: Change, flags: Sequence[str]) -> str:
        """The command with which a person takes over a change's conflict."""
        goal = self.steps[-1] if self.merge.exact else change
        words = ["merge", "--to", goal.sha[:12], *self._revert_options(), "--pause", "--target", self.target]
        return command_line(words, flags)

    def _revert_options(self) -> list[str]:
        return [word for change in self.request.changes for word in ("--revert", str(change.pr))]


Plan = PickPlan | MergePlan | RebasePlan


def in_upstreams_order(changes: Iterable[Change], history: Sequence[Commit]) -> list[Change]:
    """Oldest first. Those that `history` lacks are older than it, and go by their dates."""
    position = {commit.sha: number for number, commit in enumerate(history)}
    return sorted(changes, key=lambda change: (position.get(change.sha, -1), change.commits[0].committed))


def _naming(changes: Sequence[Change]) -> list[str]:
    return naming_options((each.pr for each in changes if each.pr), (each.sha for each in changes if not each.pr))
