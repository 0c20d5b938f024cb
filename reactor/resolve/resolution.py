"""What a resolver is asked, and what it answers."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Protocol

from msgspec import Struct

from reactor.git.repo import Repo
from reactor.model import Blob, Branch, Commit, CommitId, Conflict, Merge, TreeId
from reactor.pick.picker import Picker
from reactor.resolve.markers import text_has_markers
from reactor.storage import digest


class ResolvedBy(StrEnum):
    RULES = "reactor"
    COMMAND = "command"
    MODEL = "model"
    HAND = "hand"
    FIXUP = "fixup"


class Confidence(StrEnum):
    SURE = "sure"
    UNSURE = "unsure"
    DECLINED = "declined"


class Resolution(Struct, frozen=True):
    path: str
    # None deletes the file.
    blob: Blob | None
    by: ResolvedBy
    action: str
    reason: str
    # The name of whoever made it by hand.
    person: str | None = None


class Answer(Struct, frozen=True):
    """What someone other than Reactor made of one pick's conflicts."""

    resolutions: tuple[Resolution, ...] = ()
    # Why the rest was left, if there is something to say.
    complaint: str | None = None
    confidence: Confidence = Confidence.SURE
    # What it cost, in one line for the PR.
    usage: str | None = None
    # Why it is unsure, in its own words.
    doubt: str | None = None


class Task(Struct, frozen=True, kw_only=True):
    """One pick that needs help: its conflicts, or for a repair, what the gate found."""

    commit: Commit
    # Where the commit is reverted: the change that undoes it.
    undoing: Commit | None = None
    target: Branch
    # The target's commit that the series starts from.
    base: CommitId
    # The tree that the pick goes onto.
    before: TreeId
    # The picked tree, with the conflicts that are left. A repair has none.
    merge: Merge
    # Upstream's commits that the pick builds on and the target lacks, oldest first.
    missing: tuple[Commit, ...] = ()
    # All of upstream's history up to `commit` is being merged.
    is_merge: bool = False
    round: int = 1
    # What the gate found in the last try, and that try's tree and edits.
    findings: str = ""
    last_try: TreeId | None = None
    last_edits: tuple[Resolution, ...] = ()
    # The setting tests.share of the target.
    share: tuple[str, ...] = ()

    @property
    def is_repair(self) -> bool:
        return not self.merge.conflicts


class Resolver(Protocol):
    by: ResolvedBy
    # How many tries it gets in all.
    rounds: int

    def resolve(self, picker: Picker, task: Task) -> Answer: ...


def fingerprint(commit: Commit, merge: Merge) -> str:
    """An answer holds only for the very conflicts that it was made for."""
    return digest(commit.sha, merge.conflicts)


def has_markers(repo: Repo, blob: Blob | None, originals: Iterable[Blob | None]) -> bool:
    """Whether a conflict is left in the file. Lines that look like markers, and that a side had, do not count."""

    def content(each: Blob | None) -> bytes:
        return repo.content(each) if each and each.is_regular else b""

    return text_has_markers(content(blob), [content(original) for original in originals])


def sides(conflict: Conflict) -> tuple[Blob | None, Blob | None]:
    return conflict.ours, conflict.theirs
