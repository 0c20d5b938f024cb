"""Writes and reads the last paragraph of Reactor's commits, by which a later run reads a series back."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from reactor.model import Commit, CommitId
from reactor.pick.route import Passing, Waypoint
from reactor.plan.series import Action, Emptied, Pick, Series, key_of
from reactor.render.revisions import Revision, Trailer, revisions_in
from reactor.render.text import one_line
from reactor.resolve.resolution import Confidence, ResolvedBy

_RESOLVED_BY = re.compile(r"(hand|command|model) \((sure|unsure|declined)(, in part)?\)")
_EMPTIED = re.compile(r"([0-9a-f]{40}) \((hand|tool)\)")

_WAYPOINT = re.compile(rf"({'|'.join(Passing)}):([0-9a-f]{{40}})")
_OF_A_REBASE = re.compile(rf"^{Trailer.REBASED_FROM}: [0-9a-f]{{40}}(?:\nReactor-[\w-]+: .*)*\n*\Z", re.MULTILINE)
_TRAILER_LINE = re.compile(r"[\w-]+: |[ \t]|\(cherry picked from commit ")
# Branches from before those trailers say the same in these words.
_STORED_REVERT = re.compile(r"^This reverts commit ([0-9a-f]{40})\.$", re.MULTILINE)
_STORED_EMPTIED = {
    "present: resolving its conflict changes nothing": Emptied.BY_HAND,
    "present: an automatic resolution of its conflict changes nothing": Emptied.BY_A_TOOL,
}


class Trailers(Struct, frozen=True, kw_only=True):
    """What one of Reactor's commits says about how its tree came about."""

    # The key of the pick that it holds. None for a commit that holds none, or does not say.
    key: str | None
    resolved_by: ResolvedBy | None
    people: tuple[str, ...]
    confidence: Confidence
    # The resolver left some of the conflicts.
    is_partial: bool
    has_fixups: bool
    lacks_fixups: bool
    is_probe: bool
    # The picks of its bundle whose conflict was resolved to no change.
    emptied: dict[CommitId, Emptied]
    route: tuple[Waypoint, ...]


def trailers_of(commit: Commit) -> Trailers:
    _, of_rebase = _split_at_rebase(commit.message)
    last = of_rebase or commit.message.rstrip().rpartition("\n\n")[2]
    found = _RESOLVED_BY.fullmatch("".join(Trailer.RESOLVED_BY.values_in(last)))
    revisions = own_revisions(commit)
    emptied = {CommitId(each.sha): _STORED_EMPTIED[each.reason] for each in revisions if each.reason in _STORED_EMPTIED}
    for value in filter(None, map(_EMPTIED.fullmatch, Trailer.EMPTIED.values_in(last))):
        emptied[CommitId(value[1])] = Emptied(value[2])
    if len(commit.parents) > 1:
        key: str | None = commit.parents[1]
    elif of_rebase:
        key = Trailer.REBASED_FROM.values_in(of_rebase)[0]
    elif picked := next((each.sha for each in revisions if each.is_pick), None):
        key = picked
    else:
        reverted = Trailer.REVERTS.values_in(last) or _STORED_REVERT.findall(commit.message)
        key = key_of(Action.REVERT, CommitId(reverted[0])) if reverted else None
    return Trailers(
        key=key,
        resolved_by=ResolvedBy(found[1]) if found else None,
        people=tuple(Trailer.RESOLVER.values_in(last)),
        confidence=Confidence(found[2]) if found else Confidence.SURE,
        is_partial=bool(found and found[3]),
        has_fixups="applied" in Trailer.FIXUPS.values_in(last),
        lacks_fixups="incomplete" in Trailer.FIXUPS.values_in(last),
        is_probe=bool(Trailer.PROBE.values_in(last)),
        emptied=emptied,
        route=tuple(
            Waypoint(Passing(passing), CommitId(sha))
            for passing, sha in _WAYPOINT.findall(" ".join(Trailer.ROUTE.values_in(last)))
        ),
    )


def own_revisions(commit: Commit) -> list[Revision]:
    """The revision lines that were written for this commit. Those that a rebase carries are about earlier work."""
    return [] if _split_at_rebase(commit.message)[1] else revisions_in(commit.message)


def _split_at_rebase(message: str) -> tuple[str, str]:
    """The message as its author wrote it, and the trailers that a rebase has added."""
    found = _OF_A_REBASE.search(message)
    return (message[: found.start()], found[0]) if found else (message, "")


def carried_message(commit: Commit, trailers: Sequence[str]) -> str:
    """The message with a rebase's trailers, in place of an earlier one's. They join its own, which stay trailers."""
    own = _split_at_rebase(commit.message)[0].rstrip("\n")
    _, has_body, last = own.rpartition("\n\n")
    gap = "\n" if has_body and all(map(_TRAILER_LINE.match, last.split("\n"))) else "\n\n"
    return own + gap + "".join(f"{line}\n" for line in (Trailer.REBASED_FROM.line(commit.sha), *trailers))


def merge_trailers(series: Series) -> list[str]:
    """What a merge brings and what it keeps out. The PR has these too, since a squash may keep only its text."""
    assert series.merge
    return [Trailer.MERGES.line(series.merge.commit.sha), *map(Trailer.REVERTS.line, series.kept_out)]


def pick_trailers(pick: Pick) -> list[str]:
    trailers = [Trailer.REVERTS.line(pick.commit.sha)] if pick.action == Action.REVERT else []
    if pick.route:
        trailers.append(Trailer.ROUTE.line(*(f"{each.passing}:{each.sha}" for each in pick.route)))
    if pick.resolved_by not in (None, ResolvedBy.RULES):
        extent = ", in part" if pick.conflicts else ""
        trailers.append(Trailer.RESOLVED_BY.line(f"{pick.resolved_by} ({pick.confidence}{extent})"))
    trailers += (Trailer.RESOLVER.line(one_line(person)) for person in pick.people)
    if pick.conflicts:
        trailers.append(Trailer.CONFLICTS.line("unresolved"))
    if pick.fixups:
        trailers.append(Trailer.FIXUPS.line("applied"))
    if pick.fixup_complaint:
        trailers.append(Trailer.FIXUPS.line("incomplete"))
    return trailers


def skipped_trailers(skipped: Sequence[Pick]) -> list[str]:
    """For a bundle's last commit: who emptied a pick, and what a blocked one waits for."""
    return [*emptied_trailers(skipped), *waiting_trailers(skipped)]


def emptied_trailers(picks: Sequence[Pick]) -> list[str]:
    return [Trailer.EMPTIED.line(pick.commit.sha, f"({pick.emptied})") for pick in picks if pick.emptied]


def waiting_trailers(skipped: Sequence[Pick]) -> list[str]:
    return [Trailer.WAITS_FOR.line(pick.commit.sha, *pick.waits_for) for pick in skipped if pick.waits_for]


def probe_trailers(lacking: Iterable[CommitId]) -> list[str]:
    """For a step of a bisection. Should it ever be merged, the ledger then knows which commits it took out again."""
    return [Trailer.PROBE.line("bisection"), *map(Trailer.LACKS.line, lacking)]
