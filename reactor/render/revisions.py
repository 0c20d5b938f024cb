"""The fixed lines that record what became of an upstream commit, written and read in one place."""

import hashlib
import re
from enum import StrEnum

from msgspec import Struct

from reactor.model import Commit, PickOutcome


class Verb(StrEnum):
    BACKPORT = "Backport"
    CHERRY_PICK = "Cherry-pick"
    DEFER = "Defer"
    WONT_PORT = "WontPort"
    UNDO = "Undo"
    SKIPPED = "Skipped"


# A whole line. With the look behind in place of `^`, the search can jump from one "Reactor" to the next.
_REVISION = re.compile(
    rf"Reactor (?<![^\n]Reactor )({'|'.join(Verb)}) Revision:[ \t]*([0-9a-fA-F]{{7,64}})\b"
    r"(?:[ \t]*\r?\n[ \t]*Reason: ([^\r\n]*)|[ \t]*\r?$)",
    re.MULTILINE,
)
_OUTCOMES = {outcome.value: outcome for outcome in PickOutcome}
_SEAL = "Reactor-Seal: "


class Revision(Struct, frozen=True):
    verb: Verb
    sha: str
    # For a skipped pick it starts with the pick's outcome.
    reason: str = ""

    @property
    def is_pick(self) -> bool:
        return self.verb in (Verb.BACKPORT, Verb.CHERRY_PICK)

    @property
    def outcome(self) -> PickOutcome | None:
        """Why a bundle skipped the pick. None for another verb, and for a reason that a person wrote."""
        if self.verb != Verb.SKIPPED:
            return None
        return _OUTCOMES.get(self.reason.partition(":")[0].strip())

    def __str__(self) -> str:
        return f"Reactor {self.verb} Revision: {self.sha}" + (f"\n  Reason: {self.reason}" if self.reason else "")


def revisions_in(text: str) -> list[Revision]:
    """Only whole lines count, so a quoted one is just text."""
    return [Revision(Verb(verb), sha.lower(), reason) for verb, sha, reason in _REVISION.findall(text)]


def seal(parent: str, tree: str, text: str) -> str:
    """Ends the text's last paragraph with a hash that any amendment breaks.

    For a merge commit, `parent` is its parents joined by a space.
    """
    fingerprint = hashlib.sha256(f"{parent}\n{tree}\n{text}".encode()).hexdigest()[:12]
    return f"{text}{_SEAL}{fingerprint}\n"


def unsealed_text(commit: Commit) -> str:
    text, found, _ = commit.message.rpartition(f"\n{_SEAL}")
    return f"{text}\n" if found else commit.message


def is_sealed(commit: Commit) -> bool:
    return bool(commit.parents) and commit.message == seal(" ".join(commit.parents), commit.tree, unsealed_text(commit))
