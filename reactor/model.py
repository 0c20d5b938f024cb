"""The frozen values that every layer shares."""

import re
from enum import StrEnum
from typing import NewType, Protocol

from msgspec import Struct

CommitId = NewType("CommitId", str)
TreeId = NewType("TreeId", str)
BlobId = NewType("BlobId", str)
Branch = NewType("Branch", str)
#: What has a tree: a commit, or a tree itself.
TreeIsh = CommitId | TreeId


class Progress(Protocol):
    def __call__(self, text: str, /, *, done: int = 0, total: int = 0, is_update: bool = False) -> None:
        """Tells the user what is happening. With a `total`, `done` of that many steps are finished.

        An update says how the current step is going, and need not be shown.
        """


def no_progress(text: str, /, *, done: int = 0, total: int = 0, is_update: bool = False) -> None:
    pass


class State(StrEnum):
    """What became of an upstream commit on a target."""

    LANDED = "landed"
    OPEN = "open"
    REVERTED = "reverted"
    DEFERRED = "deferred"
    WONT_PORT = "wont-port"
    LEFT_OUT = "left-out"
    CLOSED = "closed"
    PENDING = "pending"

    @property
    def is_decided(self) -> bool:
        return self in (State.DEFERRED, State.WONT_PORT)

    @property
    def is_refused(self) -> bool:
        """Whether the fork has decided against the commit. Only a person who names it may bring it back."""
        return self.is_decided or self == State.REVERTED

    @property
    def is_up_for_picking(self) -> bool:
        """Whether the commit waits with no PR and no decision."""
        return self in (State.PENDING, State.LEFT_OUT)


class PickOutcome(StrEnum):
    CLEAN = "clean"
    RESOLVED = "resolved"
    CONFLICT = "conflict"
    PRESENT = "present"
    EXCLUDED = "excluded"
    FAILED = "failed"
    BLOCKED = "blocked"
    ERROR = "error"


_PR_IN_SUBJECT = re.compile(
    r"^Merge pull request #(\d{1,9})\b|^Merge pull request '.*' \(#(\d{1,9})\) from |\(#(\d{1,9})\)$"
)
_TITLE_IN_MERGE = re.compile(r"Merge pull request (?:#\d+ from .*\n\s*\n(.+)|'(.+)' \(#\d+\) from )")


def pr_in_subject(subject: str) -> int | None:
    if not subject.endswith(")") and not subject.startswith("Merge"):
        return None  # Far quicker than the pattern, and the ledger asks for every commit.
    found = _PR_IN_SUBJECT.search(subject)
    return int(found[1] or found[2] or found[3]) if found else None


class Commit(Struct, frozen=True):
    sha: CommitId
    tree: TreeId
    parents: tuple[CommitId, ...]
    author_name: str
    author_email: str
    author_date: str
    committed: int
    message: str

    @property
    def subject(self) -> str:
        return self.message.lstrip().partition("\n")[0].partition("\r")[0].rstrip()

    @property
    def pr(self) -> int | None:
        return pr_in_subject(self.subject)

    @property
    def subject_without_pr(self) -> str:
        return self.subject.removesuffix(f" (#{self.pr})")

    @property
    def pr_title(self) -> str | None:
        """The PR's title, if this is a merge commit that a forge wrote. Its subject names only the branch."""
        found = _TITLE_IN_MERGE.match(self.message)
        return f"{(found[1] or found[2]).strip()} (#{self.pr})" if found else None

    @property
    def name(self) -> str:
        return f"#{self.pr}" if self.pr else self.sha[:12]


class Change(Struct, frozen=True):
    """What one upstream PR landed as, oldest first, or one commit without a PR."""

    commits: tuple[Commit, ...]
    pr: int | None
    labels: tuple[str, ...] = ()
    prerequisite: bool = False
    warnings: tuple[str, ...] = ()
    # The PR's own title, where no single commit's subject stands for it.
    title: str | None = None
    # The forge could not say which other commits belong to its PR.
    may_be_part: bool = False

    @classmethod
    def of(cls, commit: Commit, *, prerequisite: bool = False) -> "Change":
        return cls((commit,), commit.pr, prerequisite=prerequisite, title=commit.pr_title)

    @property
    def sha(self) -> CommitId:
        return self.commits[0].sha

    @property
    def name(self) -> str:
        return f"#{self.pr}" if self.pr else self.sha[:12]

    @property
    def selector(self) -> str:
        """The option that names it on the command line."""
        return f"--pr {self.pr}" if self.pr else f"--commit-hash {self.sha[:12]}"


class Blob(Struct, frozen=True):
    """What a tree holds at one path."""

    mode: str
    oid: BlobId

    @property
    def is_regular(self) -> bool:
        return self.mode.startswith("100")

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"


class FileChange(Struct, frozen=True):
    path: str
    old: Blob | None
    new: Blob | None


class Conflict(Struct, frozen=True):
    """A path that git could not merge. `ours` is the target's side, and `theirs` is upstream's."""

    path: str
    kind: str
    base: Blob | None = None
    ours: Blob | None = None
    theirs: Blob | None = None

    @property
    def three_files(self) -> tuple[Blob, Blob, Blob] | None:
        """Base, ours and theirs, if all are regular files, which have lines to compare."""
        base, ours, theirs = self.base, self.ours, self.theirs
        if base and ours and theirs and base.is_regular and ours.is_regular and theirs.is_regular:
            return base, ours, theirs
        return None


class Merge(Struct, frozen=True):
    """A three-way merge. Conflicted files stand in `tree` with their markers."""

    tree: TreeId
    conflicts: tuple[Conflict, ...] = ()
