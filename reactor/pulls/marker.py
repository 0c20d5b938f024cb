"""The hidden line by which Reactor knows its own PR, and can plan it again.

Anyone who may edit the PR may edit it, so it never gives a setting or a pass.
"""

import re
from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import replace

from reactor.gate.report import CheckResult, Verdict
from reactor.model import Branch, CommitId, TreeId
from reactor.plan.request import MergeUpstream, Options, Policy, Tips
from reactor.resolve.resolution import ResolvedBy
from reactor.storage import from_json, to_json

MARKER_LINE = re.compile(r"^<!-- reactor (\{.*\}) -->$", re.MULTILINE)


class DraftReason(StrEnum):
    """Why a PR needs a person. Where several hold, it is the first."""

    CONFLICT = "conflict"
    FAILED = "failed"
    NOT_TESTED = "not-tested"
    UNFINISHED = "unfinished"
    RESOLVED = "resolved"
    WARNING = "warning"


class Tried(Struct, frozen=True, omit_defaults=True):
    """What a resolver has spent on one pick."""

    round: int = 1
    # The round whose result the branch holds.
    answered: int = 1
    is_repair: bool = False
    # The resolvers that had nothing to offer in the last round, with the fingerprint of what they were asked.
    fruitless: dict[ResolvedBy, str] = field(default_factory=dict)
    complaint: str | None = None
    usage: str | None = None
    doubt: str | None = None
    # What the gate found, if another round is due.
    findings: str | None = None


class Written(Struct, frozen=True):
    """Digests of the text as Reactor wrote it, to tell a person's edits from it."""

    title: str
    prose: str
    prose_length: int


class Marker(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The request of a PR, and what a later run cannot read from its branch. Keys are only ever added."""

    # A digest of all that Reactor wrote last. While it fits, there is nothing new to say. Empty during an update.
    digest: str = ""
    # The commit that the series starts from, the tree that it ends in, and a digest of those with the title.
    base: CommitId | None = None
    tree: TreeId | None = None
    state: str = ""
    written: Written | None = None
    # Reactor made it a draft. One that a person made so stays theirs to release.
    draft: bool = False
    draft_reason: DraftReason | None = None
    prs: tuple[int, ...] = ()
    commits: tuple[str, ...] = ()
    bundle: bool = False
    in_order: bool = False
    backout: bool = False
    # It carries the own commits of the branch `source`.
    rebase: bool = False
    with_deps: bool = False
    force: bool = False
    resolve: bool = True
    note: str | None = None
    source: Branch | None = None
    merge: MergeUpstream | None = None
    asked_at: Tips | None = None
    # The rest of a series that was published half-way.
    later: tuple[str, ...] = ()
    is_unfinished: bool = False
    # The steps that a person left out although they could have been taken.
    refused: tuple[CommitId, ...] = ()
    # The verdict of the fork's CI as the PR last told it, and the local checks that came before.
    ci: Verdict | None = None
    local: tuple[CheckResult, ...] = ()
    is_second_try: bool = False
    # It is to merge by itself, once it has passed on the target's tip and its turn has come.
    awaits_auto_merge: bool = False
    # While CI builds it, no other PR merges by itself, since that would outdate the build.
    has_turn: bool = False
    # For a draft: a digest of what Reactor found before CI had its say. While that stays, a new push tells nothing.
    diagnosis: str = ""
    # Only a change to the files that it touches can end the draft: no local check and no caution holds it.
    hinges_on_its_files: bool = False
    # The latest tip of the target on which it was picked again, and then left as it is.
    checked_on: CommitId | None = None
    tried: dict[str, Tried] = field(default_factory=dict)
    # For a merge or a rebase: the commits that broke the gate, with what they broke.
    failed: dict[CommitId, str] = field(default_factory=dict)

    @property
    def references(self) -> tuple[str, ...]:
        """The changes, as `Request.references` names them. A decision's PR and a merge have none."""
        return (*(f"#{number}" for number in self.prs), *self.commits)

    @property
    def asks_for_something(self) -> bool:
        """False for the PR of a decision."""
        return bool(self.references or self.merge or self.rebase)

    @property
    def policy(self) -> Policy:
        if self.merge:
            return Policy.MERGE
        if self.rebase:
            return Policy.REBASE
        if self.backout:
            return Policy.BACKOUT
        return Policy.CATCH_UP if self.in_order else Policy.BUNDLE if self.bundle else Policy.WHOLE

    @property
    def has_a_round_due(self) -> bool:
        """Whether a red verdict has yet to go back to a resolver."""
        return any(tried.findings for tried in self.tried.values())

    def options(self, given: Options) -> Options:
        """The given options, with those that the PR was asked for with."""
        return replace(
            given,
            with_deps=given.with_deps or self.with_deps,
            force=given.force or self.force,
            resolve=given.resolve and self.resolve,
            note=given.note or self.note,
        )

    def __str__(self) -> str:
        inert = re.sub("[<>@#]", lambda found: f"\\u{ord(found[0]):04x}", to_json(self))
        return f"<!-- reactor {inert} -->"


def marker_in(body: str) -> Marker | None:
    lines = MARKER_LINE.findall(body)
    try:
        return from_json(lines[-1], Marker) if lines else None
    except ValueError:
        return None
