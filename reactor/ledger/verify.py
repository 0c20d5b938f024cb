"""The ledger's one rule: a claim says where to look, and the tree says whether the change is there.

A message can outlive its change: a reviewer drops one pick of a bundle and squashes the rest under the old text.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cached_property
from posixpath import basename

from msgspec import Struct
from msgspec.structs import replace

from reactor.ledger.contents import Contents
from reactor.ledger.entry import Claim, Detail, Kind
from reactor.ledger.histories import Histories
from reactor.ledger.parts import ForkFiles, Part, PartName, Sight, all_parts, is_most, lines_in, touches
from reactor.model import Blob, Commit, CommitId, PickOutcome, State
from reactor.render.revisions import is_sealed
from reactor.render.text import some

# A line without one, such as a lone number, may turn up in any file.
_WORD = re.compile(rb"[^\W\d]{2}")


class Holding(Struct, frozen=True):
    """How much of one upstream commit the tree of a fork's commit holds."""

    # The number of parts that have upstream's own lines, and of those that the commit wrote in another way.
    literal: int = 0
    adapted: int = 0
    # Those that later picks of the same commit rewrite, and those whose lines or file are gone on both sides.
    rewritten: int = 0
    moot: int = 0
    # The parts that would still apply, and those of which the tree cannot tell.
    missing: tuple[PartName, ...] = ()
    unclear: tuple[PartName, ...] = ()
    # Whether the commit itself brought any part. Otherwise its parent had all that it has.
    is_brought: bool = False

    @property
    def lacking(self) -> tuple[PartName, ...]:
        return self.missing + self.unclear

    @property
    def is_whole(self) -> bool:
        return not self.lacking and self.literal + self.adapted + self.rewritten + self.moot > 0

    @property
    def is_held(self) -> bool:
        """Whether the commit has some of it. Picks that undo each other leave a commit nothing to bring."""
        is_mostly_there = self.literal + self.rewritten > len(self.lacking) and bool(self.rewritten or self.unclear)
        return self.is_brought or self.is_whole or is_mostly_there

    @property
    def is_mostly_literal(self) -> bool:
        return self.literal > self.adapted + len(self.lacking)


def as_found(claim: Claim, holding: Holding, commit: Commit) -> Claim:
    """The claim, as sure as the tree makes it. Where it is not, its reason names the files."""
    if holding.is_whole:
        return replace(
            claim, sure=True, outcome=None if holding.is_brought or holding.rewritten else PickOutcome.PRESENT
        )
    doubts = (
        holding.missing and f"lacks its change to {files_of(holding.missing)}",
        holding.unclear and f"has no trace of its change to {files_of(holding.unclear)}",
    )
    reason = f"{commit.sha[:12]} {', and '.join(map(str, filter(None, doubts)))}"
    return replace(claim, sure=False, reason=reason, lacking=holding.lacking)


def files_of(parts: Iterable[PartName]) -> str:
    return some(dict.fromkeys(path for path, _ in parts), 3)


def needs_verifying(commit: Commit, claims: Sequence[Claim]) -> bool:
    """Whether a commit's claims have to be checked against its tree.

    A commit with an intact seal is trusted. So is a lone revision line, which is how a person says "we have it".
    """
    picks = [claim for claim in claims if claim.is_pick]
    if any(claim.detail == Detail.SECOND_HAND or not claim.sure for claim in picks):
        return True
    return bool(picks) and not is_sealed(commit) and not (len(picks) == 1 and _is_a_persons_word(commit, picks[0]))


def _is_a_persons_word(commit: Commit, claim: Claim) -> bool:
    """Whether it is a revision line that Reactor did not write for a branch which people could still edit."""
    signs = ("\nReactor-Seal: ", "\nReactor-Resolved-By: hand", "\n<!-- reactor ", '\n* Revert "')
    return claim.kind == Kind.TRAILER and not any(sign in commit.message for sign in signs)


class Verifier:
    """Holds the claims of the fork's commits against their trees."""

    def __init__(self, contents: Contents, files: ForkFiles, histories: Histories) -> None:
        self._contents = contents
        self._files = files
        self._upstream = histories.upstream
        self._upstream_tip = histories.upstream_tip

    def verified(self, commit: Commit, claims: Sequence[Claim]) -> list[Claim]:
        """Drops the picks that the commit holds nothing of, and marks those that it holds in part as not sure."""
        picks = [claim for claim in claims if claim.is_pick]
        holdings = self.holdings(commit, [self._upstream.by_sha[claim.sha] for claim in picks])
        # A person may list several ports in a commit that holds none of them.
        is_record = not any(holding.is_brought for holding in holdings.values())
        kept = []
        for claim in picks:
            holding = holdings[claim.sha]
            # A lone pick that conflicts is a draft that somebody merged, whatever they made of it.
            may_be_resolved = len(picks) == 1 and holding.unclear and not holding.missing
            if (is_record and _is_a_persons_word(commit, claim)) or (claim.sure and holding == Holding()):
                kept.append(claim)
            elif holding.is_brought or (claim.sure and (holding.is_held or may_be_resolved)):
                kept.append(as_found(claim, holding, commit))
            elif claim.detail == Detail.MERGE:
                # The merge was of all up to its end, so someone has taken out what it lacks.
                kept.append(replace(claim, state=State.REVERTED))
            elif claim.in_order:
                kept.append(replace(claim, state=State.PENDING))  # In-order work has passed it all the same.
        return kept + [claim for claim in claims if not claim.is_pick]

    def holding(self, commit: Commit, original: Commit) -> Holding:
        return self.holdings(commit, [original])[original.sha]

    def holdings(self, commit: Commit, originals: Sequence[Commit]) -> dict[CommitId, Holding]:
        """What the commit holds of each upstream commit, if it is taken for a squash of them all."""
        ordered = sorted(originals, key=self._upstream.position)
        names = {pair for original in ordered for pair in self._contents.taken_paths(original).items()}
        retired = {ours for ours, theirs in names if self._contents.repo.file(self._upstream_tip, theirs) is None}
        return self._contents.cached(
            f"holds {commit.sha} {ordered[0].sha} {len(ordered)}",
            ([original.sha for original in ordered], sorted(retired)),
            dict[CommitId, Holding],
            _Landing(self._contents, self._files, commit, ordered, retired).holdings,
        )


class _Trace(Enum):
    """What a commit's tree shows of one part."""

    LITERAL = auto()
    # The commit has the part's lines in another file.
    MOVED = auto()
    ADAPTED = auto()
    REWRITTEN = auto()
    MOOT = auto()
    IN_A_REMOVED_FILE = auto()
    MISSING = auto()
    UNCLEAR = auto()


class _Landing:
    """One commit of the fork, and the upstream commits that it is said to hold, oldest first."""

    def __init__(
        self, contents: Contents, files: ForkFiles, commit: Commit, originals: Sequence[Commit], retired: set[str]
    ) -> None:
        """`retired` are those of their files that upstream no longer has."""
        self._contents = contents
        self._retired = retired
        self._files = files
        self._commit = commit
        self._originals = originals
        self._writers: dict[str, list[Commit]] = {}
        self._held: dict[CommitId, Holding] = {}

    def holdings(self) -> dict[CommitId, Holding]:
        self._contents.load_changes([self._commit, *self._originals])
        changes = {original: self._contents.taken_changes(original).values() for original in self._originals}
        self._contents.load_edits(change for each in changes.values() for change in each if change.new)
        for original in self._originals:
            for change in changes[original]:
                self._writers.setdefault(change.path, []).append(original)
        # A pick that a later one rewrites is judged by that one.
        for original in reversed(self._originals):
            self._held[original.sha] = self._holding(original)
        return self._held

    def _holding(self, original: Commit) -> Holding:
        traces = {part: self._trace(part, original) for part in all_parts(self._contents, original)}

        def having(*kinds: _Trace) -> tuple[PartName, ...]:
            return tuple(part.name for part, trace in traces.items() if trace in kinds)

        # What the fork has removed needs no change, but such a change alone has not landed.
        is_all_removed = set(traces.values()) == {_Trace.IN_A_REMOVED_FILE}
        return Holding(
            literal=len(having(_Trace.LITERAL, _Trace.MOVED)),
            adapted=len(having(_Trace.ADAPTED)),
            rewritten=len(having(_Trace.REWRITTEN)),
            moot=len(having(_Trace.MOOT)),
            missing=having(_Trace.MISSING),
            unclear=having(_Trace.IN_A_REMOVED_FILE if is_all_removed else _Trace.UNCLEAR),
            is_brought=bool(having(_Trace.ADAPTED, _Trace.MOVED))
            or any(trace == _Trace.LITERAL and self._is_new(part) for part, trace in traces.items()),
        )

    def _trace(self, part: Part, original: Commit) -> _Trace:
        path = self._path_of(part)
        file = self._contents.repo.file(self._commit.sha, path) if path else None
        sight = part.sight_in(file)
        if sight == Sight.THERE:
            return _Trace.LITERAL
        if part.is_rewritten_by(self._later_held(part), file):
            return _Trace.REWRITTEN
        if path and sight not in (Sight.MISSING, Sight.NO_FILE) and self._has_own_edit_at(part, original, path):
            return _Trace.ADAPTED
        if self._is_in_another_file(part, path):
            # Where the lines that it replaces still stand, one of the two places is the wrong one.
            return _Trace.UNCLEAR if sight.is_missing and part.removed else _Trace.MOVED
        if sight == Sight.REPLACED:
            return _Trace.MOOT
        if path is None and part.change.old:
            return _Trace.MOOT if part.change.path in self._retired else _Trace.IN_A_REMOVED_FILE
        return _Trace.MISSING if sight.is_missing else _Trace.UNCLEAR

    def _path_of(self, part: Part) -> str | None:
        """The part's file in the commit: under its own name, a name that the fork gave it, or in another folder."""
        path = self._files.path_in(self._commit.sha, part.change)
        if part.change.new is None or (path and self._contents.repo.file(self._commit.sha, path)):
            return path
        others = (each for each in self._before if each not in self._writers)
        return next((each for each in others if basename(each) == basename(part.change.path)), path)

    def _later_held(self, part: Part) -> list[Commit]:
        judged = (each for each in self._writers[part.change.path] if each.sha in self._held)
        return [each for each in judged if self._held[each.sha].is_held]

    def _is_new(self, part: Part) -> bool:
        path = self._path_of(part)
        if path not in self._before:
            return False
        return part.sight_in(self._before[path]) != Sight.THERE

    def _has_own_edit_at(self, part: Part, original: Commit, path: str) -> bool:
        """Whether the commit changes the part's place in a way that its other picks do not account for."""
        if path not in self._before:
            return False
        contents, file = self._contents, self._contents.repo.file(self._commit.sha, path)
        others = [each for each in self._writers[part.change.path] if each != original]
        hunks = contents.hunks(self._before[path], file)
        if not hunks:
            return not any(contents.taken_changes(each)[part.change.path].new == file for each in others)
        place = part.place_in(file)
        hunks = [hunk for hunk in hunks if any(touches(hunk[1], new) for _, new in place)]
        theirs = [contents.net_lines(each, part.change.path) for each in others]
        old = lines_in(contents.text(self._before[path]), (old for old, _ in hunks))
        new = lines_in(contents.text(file), (new for _, new in hunks))
        lines, sign = (new - old, 1) if new - old else (old - new, -1)
        return any(all(sign * each[line] <= 0 for each in theirs) for line in lines) or (bool(hunks) and not others)

    def _is_in_another_file(self, part: Part, path: str | None) -> bool:
        lines, sign = (part.added, 1) if part.added else (part.removed, -1)
        # Any file may lose a line, so that speaks for a removal only where its own file is not there.
        if sign < 0 and path and self._contents.repo.file(self._commit.sha, path):
            return False
        lines = set(filter(_WORD.search, lines))
        files = Counter(other for line in lines for other in self._stray_lines.get((line, sign), ()) if other != path)
        return is_most(max(files.values(), default=0), lines)

    @cached_property
    def _stray_lines(self) -> dict[tuple[bytes, int], list[str]]:
        """The files in which the commit adds (1) or removes (-1) each line, where none of its picks does."""
        stray: dict[tuple[bytes, int], list[str]] = {}
        for (path, line), count in self._contents.fork_lines(self._commit).items():
            if not any(self._contents.net_lines(each, path)[line] for each in self._writers.get(path, ())):
                stray.setdefault((line, 1 if count > 0 else -1), []).append(path)
        return stray

    @cached_property
    def _before(self) -> dict[str, Blob | None]:
        """The files that the commit changes, as its parent has them."""
        return {change.path: change.old for change in self._contents.changes(self._commit)}
