"""How one conflicted file was settled, and the checks that any settlement has to pass."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct

from reactor.git.repo import Repo
from reactor.model import Blob, Commit, Conflict, Merge
from reactor.storage import digest

_MARKER = re.compile(rb"^(?:(<{7}|>{7}|\|{7})(?: .*)?|(={7}))\r?$", re.MULTILINE)


class Resolution(Struct, frozen=True):
    path: str
    # None deletes the file.
    blob: Blob | None
    by: Literal["reactor", "command", "hand"]
    action: str
    reason: str


class Settlement(Struct, frozen=True):
    """What someone other than Reactor made of one pick's conflicts."""

    resolutions: tuple[Resolution, ...] = ()
    # Why the rest was left, if there is something to say.
    complaint: str | None = None


# Asked about the conflicts that Reactor's own rules leave.
Outside = Callable[[Commit, Merge], Settlement]


def fingerprint(commit: Commit, merge: Merge) -> str:
    """A settlement holds only for the very conflicts that it was made for."""
    return digest(commit.sha, merge.conflicts)


def recorded(settlements: dict[str, Settlement]) -> Outside:
    return lambda commit, merge: settlements.get(fingerprint(commit, merge), Settlement())


def has_markers(repo: Repo, blob: Blob | None, originals: Iterable[Blob | None]) -> bool:
    """Lines that only look like markers, and that a side had already, do not count."""

    def markers(each: Blob | None) -> Counter[bytes]:
        return Counter(map(b"".join, _MARKER.findall(repo.content(each))) if each and each.is_regular else ())

    return bool(markers(blob) - sum(map(markers, originals), Counter()))


def sides(conflict: Conflict) -> tuple[Blob | None, Blob | None]:
    return conflict.ours, conflict.theirs
