"""The fixed lines that record what became of an upstream commit, written and read in one place."""

import hashlib
import re
from typing import Literal, cast

from msgspec import Struct

from reactor.model import Commit

Verb = Literal["Backport", "Cherry-pick", "Defer", "WontPort", "Undo", "Skipped"]

_REVISION = re.compile(
    r"^Reactor (Backport|Cherry-pick|Defer|WontPort|Undo|Skipped) Revision:[ \t]*([0-9a-fA-F]{7,64})\b"
    r"(?:[ \t]*\r?\n[ \t]*Reason: ([^\r\n]*)|[ \t]*\r?$)",
    re.MULTILINE,
)
_SEAL = "Reactor-Seal: "


class Revision(Struct, frozen=True):
    verb: Verb
    sha: str
    # For a skipped pick it starts with the pick's outcome.
    reason: str = ""

    @property
    def is_pick(self) -> bool:
        return self.verb in ("Backport", "Cherry-pick")

    def __str__(self) -> str:
        return f"Reactor {self.verb} Revision: {self.sha}" + (f"\n  Reason: {self.reason}" if self.reason else "")


def revisions_in(text: str) -> list[Revision]:
    """Only whole lines count, so a quoted one is just text."""
    if " Revision:" not in text:
        return []
    return [Revision(cast(Verb, verb), sha.lower(), reason) for verb, sha, reason in _REVISION.findall(text)]


def seal(parent: str, tree: str, text: str) -> str:
    """Ends the text's last paragraph with a hash that any amendment breaks."""
    fingerprint = hashlib.sha256(f"{parent}\n{tree}\n{text}".encode()).hexdigest()[:12]
    return f"{text}{_SEAL}{fingerprint}\n"


def unsealed_text(commit: Commit) -> str:
    text, found, _ = commit.message.rpartition(f"\n{_SEAL}")
    return f"{text}\n" if found else commit.message


def is_sealed(commit: Commit) -> bool:
    return len(commit.parents) == 1 and commit.message == seal(commit.parents[0], commit.tree, unsealed_text(commit))
