"""The values that the ledger works with: claims, evidence, and each upstream commit's entry."""

from enum import StrEnum

from msgspec import Struct

from reactor.ledger.parts import PartName
from reactor.ledger.upstream import Reference
from reactor.model import Commit, CommitId, PickOutcome, State


class Kind(StrEnum):
    """What sort of evidence gives a state. The JSON shows these, so a new way of finding a pick gets a new `Detail`."""

    ANCESTRY = "ancestry"
    TRAILER = "trailer"
    CHERRY_PICK = "cherry-pick"
    BUNDLE = "bundle"
    TITLE = "title"
    PATCH_ID = "patch-id"
    REVERT = "revert"
    DECISION = "decision"
    PULL_REQUEST = "pull-request"
    BRANCH = "branch"


class Detail(StrEnum):
    """Which form of a kind of evidence was found. The JSON shows these, and docs/ledger.md explains them."""

    # The conventions by which other projects name what they backport.
    PICKED_FROM = "picked-from"
    UPSTREAM_COMMIT = "upstream-commit"
    TRAILER = "trailer"
    PATCH_HEADER = "patch-header"
    BACKPORT_OF = "backport-of"
    RELAND = "reland"
    SQUASHED = "squashed"
    # One of Reactor's merges, which was squashed or is still open.
    MERGE = "merge"
    # The searches for picks that no message claims.
    CHANGE_ID = "change-id"
    SAME_SUBJECT = "same-subject"
    SYNC = "sync"
    MENTIONED = "mentioned"
    # Evidence that reaches the commit through other commits.
    EACH_COMMIT = "each-commit"
    SECOND_HAND = "second-hand"
    REWRITTEN = "rewritten"
    WITH_RELAND = "with-reland"
    # A step of a bisection was merged, and it had taken the commit out.
    PROBE = "probe"
    # A commit took the change out, and its message does not say so.
    BY_HAND = "by-hand"


class Claim(Struct, frozen=True):
    """What one commit of the fork does, or says that it does, with one of upstream's."""

    sha: CommitId
    state: State
    kind: Kind
    reason: str = ""
    # True if the claim comes from a catch-up, which goes through upstream's history in order.
    in_order: bool = False
    outcome: PickOutcome | None = None
    # As read from a message, it is false for a name that may mean another commit. The tree then has to tell.
    sure: bool = True
    # The parts of the change that the fork's commit does not hold.
    lacking: tuple[PartName, ...] = ()
    detail: Detail | None = None
    # The fork's PR, if the claim is found only in that PR's text.
    pull_request: int | None = None
    # The commits without which a bundle could not take a blocked pick.
    needs: tuple[Reference, ...] = ()

    @property
    def is_pick(self) -> bool:
        """Whether the fork's commit brings the change, as opposed to recording that it was already there."""
        return self.state == State.LANDED and self.outcome is None


#: A commit of the fork, and what was found in it.
FoundPick = tuple[Commit, Claim]


class Evidence(Struct, frozen=True):
    """The commit or PR of the fork that gives an upstream commit its state."""

    kind: Kind
    commit: CommitId | None = None
    pull_request: int | None = None
    reason: str = ""
    # False if the target has the change in part, or its tree cannot tell. `reason` then says why.
    sure: bool = True
    lacking: tuple[PartName, ...] = ()
    detail: Detail | None = None
    # What became of the pick in a bundle that skipped it.
    outcome: PickOutcome | None = None
    # The commits without which that bundle could not take a blocked pick.
    needs: tuple[Reference, ...] = ()
    # True if an open PR or branch proposes to skip the commit or to decide on it, and not to pick it.
    is_proposed_decision: bool = False


class Standing(Struct, frozen=True):
    """An upstream commit's state, with the evidence for it."""

    state: State = State.PENDING
    evidence: Evidence | None = None
    # When the fork's history came to say so.
    since: int | None = None


class Entry(Struct, frozen=True):
    """All that the ledger knows about one upstream commit."""

    commit: Commit
    state: State
    evidence: Evidence | None
    since: int | None
    # If it is a true merge that was picked in part: the commits that the target lacks, oldest first.
    missing_parts: tuple[Commit, ...] = ()
    # The files in which its merged conflict draft left markers that are still there.
    markers: tuple[str, ...] = ()
    # If a bundle left it out as blocked: the commits that it needs and that have not landed yet.
    waits_for: tuple[Commit, ...] = ()

    @property
    def is_settled(self) -> bool:
        return self.state in (State.LANDED, State.WONT_PORT)

    @property
    def is_in_doubt(self) -> bool:
        return self.evidence is not None and not self.evidence.sure

    @property
    def is_under_review(self) -> bool:
        """Whether an open PR or branch picks the commit, as opposed to proposing a decision about it."""
        return self.state == State.OPEN and not (self.evidence and self.evidence.is_proposed_decision)

    @property
    def may_retry(self) -> bool:
        """Whether a merged bundle left the commit out over a conflict, which a later pick may have cleared."""
        if self.state != State.LEFT_OUT or self.evidence is None or self.since is None:
            return False
        return self.evidence.outcome in (PickOutcome.CONFLICT, PickOutcome.BLOCKED)
