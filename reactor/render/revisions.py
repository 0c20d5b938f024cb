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


class Trailer(StrEnum):
    """The keys of the lines by which a later run reads a commit back. No template can change them."""

    # The upstream commit that it takes out again.
    REVERTS = "Reactor-Reverts"
    # Why a person has backed that commit out.
    REASON = "Reactor-Reason"
    RESOLVED_BY = "Reactor-Resolved-By"
    # The name of whoever resolved it by hand.
    RESOLVER = "Reactor-Resolver"
    # It has conflict markers, or files that git could not merge.
    CONFLICTS = "Reactor-Conflicts"
    FIXUPS = "Reactor-Fixups"
    # A pick of its bundle whose conflict was resolved to no change, and by whom.
    EMPTIED = "Reactor-Emptied"
    # A pick that its bundle left out as blocked, and then the commits that the pick needs.
    WAITS_FOR = "Reactor-Waits-For"
    # It is a step of a bisection.
    PROBE = "Reactor-Probe"
    # An upstream commit that such a step takes out again.
    LACKS = "Reactor-Lacks"
    # The upstream commit that it merges, which only this line tells after a squash.
    MERGES = "Reactor-Merges"
    # The upstream commits by way of which that merge was made.
    ROUTE = "Reactor-Route"
    # The fork's own commit that it is a copy of. The trailers from this one on are those of the rebase.
    REBASED_FROM = "Reactor-Rebased-From"

    def line(self, *words: str) -> str:
        return f"{self}: {' '.join(words)}"

    def values_in(self, text: str) -> list[str]:
        """Only whole lines count, so a quoted one is just text."""
        return re.findall(rf"^{self}: (.*?)[ \t\r]*$", text, re.MULTILINE) if self in text else []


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
