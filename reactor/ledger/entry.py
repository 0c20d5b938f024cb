"""One upstream commit's line in the ledger."""

from enum import StrEnum

from msgspec import Struct

from reactor.model import Commit, PickOutcome, State


class Kind(StrEnum):
    """The JSON shows these, so a new way of finding a pick gets a new `Evidence.detail`, not a new kind."""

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


class Claim(Struct, frozen=True):
    """What one commit of the fork does, or says that it does, with one of upstream's."""

    sha: str
    state: State
    kind: Kind
    reason: str = ""
    # Part of the work that goes through upstream's history in order.
    in_order: bool = False
    outcome: PickOutcome | None = None
    sure: bool = True
    detail: str = ""
    # The fork's PR, where only that PR's text says so.
    pull_request: int | None = None

    @property
    def is_pick(self) -> bool:
        """It brings the change, as opposed to finding it there."""
        return self.state == State.LANDED and self.outcome is None


class Evidence(Struct, frozen=True):
    kind: Kind
    commit: str | None = None
    pull_request: int | None = None
    reason: str = ""
    # False where it rests on likeness alone.
    sure: bool = True
    # Which of the kind's forms was found, such as "same-subject". docs/ledger.md lists them.
    detail: str = ""
    # What became of the pick in a bundle that skipped it.
    outcome: PickOutcome | None = None


class Standing(Struct, frozen=True):
    state: State = State.PENDING
    evidence: Evidence | None = None
    # When the fork's history came to say so.
    since: int | None = None


class Entry(Struct, frozen=True):
    commit: Commit
    state: State
    evidence: Evidence | None
    since: int | None
    # Of a true merge that was picked in part, the commits that the target lacks, oldest first.
    missing_parts: tuple[Commit, ...] = ()
    # The files in which its merged conflict draft left markers that are still there.
    markers: tuple[str, ...] = ()
    # Of a pick that a bundle left out as blocked, the commits that it named and that have not landed yet.
    waits_for: tuple[Commit, ...] = ()

    @property
    def is_settled(self) -> bool:
        return self.state in (State.LANDED, State.WONT_PORT)

    @property
    def may_retry(self) -> bool:
        """A merged bundle left it out over a conflict, which a later pick may have cleared."""
        if self.state != State.LEFT_OUT or self.evidence is None or self.since is None:
            return False
        return self.evidence.outcome in (PickOutcome.CONFLICT, PickOutcome.BLOCKED)
