"""What came of a plan's steps, as trees. The commits are written later."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from reactor.model import Change, Commit, CommitId, Conflict, Merge, PickOutcome, State, TreeId
from reactor.pick.route import Waypoint
from reactor.render.text import some
from reactor.resolve.resolution import Confidence, Resolution, ResolvedBy

LEFT_OUT_BY_A_PERSON = "a person left it out"
PICKED_EARLY = "the target picked it early, so upstream's later changes to it count"


class Action(StrEnum):
    PICK = "pick"
    MERGE = "merge"
    # The commit is an ancestor of the one that is merged.
    COME_ALONG = "come-along"
    # It is such an ancestor too, but the merge does not bring its change.
    LEAVE_OUT = "leave-out"
    REVERT = "revert"


class Emptied(StrEnum):
    """Who resolved a pick's conflict so that nothing of the pick is left."""

    BY_HAND = "hand"
    BY_A_TOOL = "tool"

    @property
    def reason(self) -> str:
        resolving = "resolving" if self == Emptied.BY_HAND else "an automatic resolution of"
        return f"{resolving} its conflict changes nothing"


class Pick(Struct, frozen=True, kw_only=True):
    """One upstream commit as it was applied, merged or reverted, or why it was not."""

    change: Change
    commit: Commit
    outcome: PickOutcome
    action: Action = Action.PICK
    # The trees before and after. They are the same for a pick that is not in the branch.
    before: TreeId
    tree: TreeId
    # It becomes a commit of the branch.
    is_taken: bool = False
    # Why it is not taken.
    reason: str = ""
    # False for a pick that only waits its turn, behind a barrier or an open PR: it stays pending.
    is_recorded: bool = True
    # A person has deferred or refused it at its stop, and `reason` is theirs.
    decision: State | None = None
    # What git made of it, where anyone changed that afterwards or a conflict is left.
    raw: Merge | None = None
    conflicts: tuple[Conflict, ...] = ()
    resolutions: tuple[Resolution, ...] = ()
    fixups: tuple[Resolution, ...] = ()
    # Why a fixup's edits are missing.
    fixup_complaint: str | None = None
    confidence: Confidence = Confidence.SURE
    # What a resolver that was unsure has said of its work.
    doubt: str | None = None
    # How many tries the resolvers have had.
    round: int = 0
    usage: str | None = None
    # The missing upstream commits with which it would apply.
    needs: tuple[Commit, ...] = ()
    # For a blocked pick: the upstream commits that have to land first.
    waits_for: tuple[CommitId, ...] = ()
    emptied: Emptied | None = None
    # Another person has published a different resolution of it since this one was begun.
    is_contested: bool = False
    dropped: tuple[str, ...] = ()
    # For a merge: the commits by way of which it was made.
    route: tuple[Waypoint, ...] = ()
    # Why a resolver left it as it is.
    complaints: tuple[str, ...] = ()
    # What the review of a taken pick found: the files that it changes, and its reasons for a draft.
    paths: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    # Those of its files that `paths.barrier` lists.
    barrier_files: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.change.name if len(self.change.commits) == 1 else f"{self.commit.sha[:12]} of {self.change.name}"

    @property
    def key(self) -> str:
        """What its resolution is recorded under."""
        return key_of(self.action, self.commit.sha)

    @property
    def arrives(self) -> bool:
        """Whether the branch holds it, as a commit of its own or as an ancestor of a merge."""
        return self.is_taken or self.action == Action.COME_ALONG

    @property
    def people(self) -> list[str]:
        """Who resolved it by hand, as far as that is known."""
        return list(dict.fromkeys(each.person for each in self.resolutions if each.person))

    @property
    def is_left_out(self) -> bool:
        return not self.arrives and self.outcome not in (PickOutcome.PRESENT, PickOutcome.EXCLUDED)

    @property
    def resolved_by(self) -> ResolvedBy | None:
        """The last to work on it: a person sees what all others did, and a model what the rules did."""
        authors = {resolution.by for resolution in self.resolutions}
        order = (ResolvedBy.HAND, ResolvedBy.MODEL, ResolvedBy.COMMAND, ResolvedBy.RULES)
        return next((author for author in order if author in authors), None)

    @property
    def edits_beyond_conflicts(self) -> list[str]:
        conflicted = {conflict.path for conflict in self.raw.conflicts} if self.raw else set()
        return [resolution.path for resolution in self.resolutions if resolution.path not in conflicted]


class Series(Struct, frozen=True):
    """A plan's picks in order, and the tree that they end in."""

    picks: tuple[Pick, ...]
    tree: TreeId

    @property
    def trees(self) -> tuple[TreeId, ...]:
        """The tree of each commit that the series becomes."""
        return tuple(pick.tree for pick in self.taken)

    @property
    def taken(self) -> list[Pick]:
        return [pick for pick in self.picks if pick.is_taken]

    @property
    def left_out(self) -> list[Pick]:
        return [pick for pick in self.picks if pick.is_left_out]

    @property
    def kept_out(self) -> list[CommitId]:
        """The commits that a merge makes ancestors, without their change. It may even end at one."""
        return [pick.commit.sha for pick in self.picks if pick.action == Action.LEAVE_OUT]

    @property
    def brought(self) -> list[Pick]:
        """The picks whose change the branch brings."""
        arrived = (pick for pick in self.picks if pick.arrives and pick.action != Action.REVERT)
        kept_out = set(self.kept_out)
        return [pick for pick in arrived if pick.commit.sha not in kept_out]

    @property
    def merge(self) -> Pick | None:
        return next((pick for pick in self.taken if pick.action == Action.MERGE), None)

    @property
    def first_conflict(self) -> Change | None:
        """The step to hand to a person. A revert's conflict is reached through its merge."""
        stuck = next((pick for pick in self.picks if pick.outcome == PickOutcome.CONFLICT and not pick.decision), None)
        if stuck and stuck.action == Action.REVERT:
            stuck = self.taken[0]
        return stuck.change if stuck else None

    @property
    def outcome(self) -> PickOutcome:
        """The outcome of what the branch holds, or where it holds nothing, of what was tried."""
        outcomes = {pick.outcome for pick in self.taken or self.picks if not pick.decision}
        if outcomes & {PickOutcome.CONFLICT, PickOutcome.BLOCKED}:
            return PickOutcome.CONFLICT
        for outcome in (PickOutcome.ERROR, PickOutcome.RESOLVED):
            if outcome in outcomes:
                return outcome
        if outcomes & {PickOutcome.CLEAN, PickOutcome.FAILED}:
            return PickOutcome.CLEAN
        is_excluded = outcomes == {PickOutcome.EXCLUDED} or any(pick.decision for pick in self.picks)
        return PickOutcome.EXCLUDED if is_excluded else PickOutcome.PRESENT


def conflict_reason(conflicts: Iterable[Conflict]) -> str:
    return f"it conflicts in {some((conflict.path for conflict in conflicts), 3)}"


def key_of(action: Action, sha: CommitId) -> str:
    """The key under which the resolution of a pick is kept. One merge can both bring a commit and revert it."""
    return f"revert-{sha}" if action == Action.REVERT else sha
