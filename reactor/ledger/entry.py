"""One upstream commit's line in the ledger."""

from typing import Literal

from msgspec import Struct

from reactor.model import Commit, State

Kind = Literal[
    "ancestry", "trailer", "cherry-pick", "bundle", "title", "patch-id", "revert", "decision", "pull-request", "branch"
]


class Evidence(Struct, frozen=True):
    kind: Kind
    commit: str | None = None
    pull_request: int | None = None
    reason: str = ""
    # False where it rests on likeness alone.
    sure: bool = True


class Standing(Struct, frozen=True):
    state: State = "pending"
    evidence: Evidence | None = None
    # When the fork's history came to say so.
    since: int | None = None


class Entry(Struct, frozen=True):
    commit: Commit
    state: State
    evidence: Evidence | None
    since: int | None

    @property
    def is_settled(self) -> bool:
        return self.state in ("landed", "wont-port")

    @property
    def may_retry(self) -> bool:
        """A merged bundle left it out over a conflict, which a later pick may have cleared."""
        if self.state != "left-out" or self.evidence is None or self.since is None:
            return False
        return self.evidence.reason.startswith(("conflict", "blocked"))
