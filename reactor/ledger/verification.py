"""Checks the picks that a message claims against what its commit changed.

A message outlives its change: a reviewer drops one pick of a bundle and squashes the rest under the old text.
"""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum

from msgspec.structs import replace

from reactor.ledger.contents import Contents, Presence
from reactor.ledger.entry import Claim, Kind
from reactor.ledger.indirect import SECOND_HAND
from reactor.ledger.lines import Lines, common, opposes, size, telling
from reactor.ledger.upstream import UpstreamIndex
from reactor.model import Commit, PickOutcome, State
from reactor.render.revisions import is_sealed

# In a larger bundle, files are read only where they have to be: reading all would double the ledger's time.
_PICKS_READ_IN_FULL = 8
_OUR_BUNDLE_TITLE = re.compile(r"\] (?:Cherry-pick|Backport) \d+ upstream commits? \(#")


class _Trace(StrEnum):
    """What a commit shows of one pick that it claims."""

    FOUND = "found"
    # The commit does not make the change, but the tree has it.
    ALREADY_THERE = "already-there"
    # The commit changes the pick's files in some other way.
    REWORKED = "reworked"
    # Neither has anything of it, and picking it conflicts, or is clean.
    CONFLICTS = "conflicts"
    APPLIES = "applies"


def needs_verifying(commit: Commit, claims: Sequence[Claim]) -> bool:
    """Not a commit that is as Reactor sealed it, nor a lone revision line, which is how a person says "we have it"."""
    picks = [claim for claim in claims if claim.is_pick]
    if any(claim.detail == SECOND_HAND for claim in picks):
        return True
    if not picks or is_sealed(commit):
        return False
    if len(picks) > 1 or _describes_a_branch(commit, picks):
        return True
    return picks[0].kind == Kind.CHERRY_PICK or bool(picks[0].detail)


def verified(commit: Commit, claims: Sequence[Claim], upstream: UpstreamIndex, contents: Contents) -> list[Claim]:
    """The claims, without the picks that the commit does not hold."""
    picks = [claim for claim in claims if claim.is_pick]
    others = [claim for claim in claims if not claim.is_pick]
    is_ours = _describes_a_branch(commit, picks)
    if len(picks) == 1 and not is_ours:
        return [*_lone_pick(commit, picks[0], upstream.by_sha[picks[0].sha], contents), *others]

    # A merge stands for its commits, which would otherwise count twice.
    claimed = {claim.sha for claim in picks}
    originals = [upstream.by_sha[claim.sha] for claim in picks]
    counted = [c for c in originals if upstream.merge_of(c) == c or upstream.merge_of(c).sha not in claimed]
    question = ("traces", commit.sha, is_ours, [original.sha for original in originals])
    traces = contents.cached(
        question, lambda: map(_Squash(commit, counted, contents, is_ours=is_ours).trace, originals)
    )
    # Where no pick shows at all, the commit is a record of work done elsewhere, and no squash that lost one.
    is_record = not is_ours and _Trace.FOUND not in traces
    kept = []
    for claim, trace in zip(picks, traces, strict=True):
        is_statement = claim.kind == Kind.TRAILER and is_record
        if trace == _Trace.FOUND:
            kept.append(replace(claim, sure=True))
        elif is_statement or (trace == _Trace.REWORKED and len(picks) == 1):
            kept.append(claim)
        elif trace == _Trace.ALREADY_THERE:
            kept.append(replace(claim, sure=True, outcome=PickOutcome.PRESENT))
        elif claim.sure and (trace == _Trace.REWORKED or is_record or (trace == _Trace.CONFLICTS and not is_ours)):
            # In their own lists, people also count a pick that they found not to apply to the fork.
            kept.append(replace(claim, sure=False))
        elif claim.in_order:
            kept.append(replace(claim, state=State.PENDING))  # In-order work has passed it all the same.
    return kept + others


def _describes_a_branch(commit: Commit, picks: Sequence[Claim]) -> bool:
    """Reactor wrote the text for commits that people could change before they merged."""
    if "\nReactor-Seal: " in commit.message or "\n<!-- reactor " in commit.message:
        return True
    subject, _, body = commit.message.partition("\n")
    has_only_our_title = bool(_OUR_BUNDLE_TITLE.search(subject)) and "#" not in body
    return has_only_our_title or any(claim.kind == Kind.PULL_REQUEST for claim in picks)


def _lone_pick(commit: Commit, claim: Claim, original: Commit, contents: Contents) -> Iterator[Claim]:
    """An adapted pick may keep few of upstream's lines, and a file may have moved."""
    ours, theirs = contents.paths(commit), contents.taken_paths(original)
    shares_a_file = contents.share_a_file(commit, original)
    if claim.sure and (shares_a_file or contents.presence(commit.tree, original) == Presence.PRESENT):
        yield claim
    elif claim.sure:
        yield replace(claim, sure=False)
    elif shares_a_file:
        # Only a number was named, and it may be one of the fork's own PRs.
        shared = common(contents.upstream_lines(original, ours), contents.fork_lines(commit, theirs))
        if shared or contents.presence(commit.tree, original) != Presence.ABSENT:
            yield replace(claim, sure=shared > 0)


class _Squash:
    """One commit that is said to hold several picks."""

    def __init__(self, commit: Commit, originals: Sequence[Commit], contents: Contents, *, is_ours: bool) -> None:
        self._commit = commit
        self._is_ours = is_ours
        self._contents = contents
        self._changed = set(contents.paths(commit))
        self._is_large = len(originals) > _PICKS_READ_IN_FULL
        self._together: dict[str, Lines] = {}
        self._writers: dict[str, list[Commit]] = {}
        for original in originals:
            for path in contents.taken_paths(original):
                self._writers.setdefault(path, []).append(original)

    def trace(self, original: Commit) -> _Trace:
        paths = sorted(self._contents.taken_paths(original), key=lambda path: len(self._writers.get(path, ())))
        changed = [path for path in paths if path in self._changed]
        if self._is_large and not self._is_ours:
            return _Trace.FOUND if changed else self._trace_without_merging(original)
        has_its_own_file = bool(changed) and self._writers.get(changed[0]) == [original]
        if has_its_own_file and (self._is_large or not self._is_ours):
            return _Trace.FOUND
        is_reworked = False
        for path in paths:
            if self._shows_in(original, path):
                return _Trace.FOUND
            is_reworked = is_reworked or self._has_other_changes(path)
        presence = self._contents.presence(self._commit.tree, original)
        if presence == Presence.PRESENT:
            return _Trace.FOUND if changed else _Trace.ALREADY_THERE
        if presence == Presence.ABSENT:
            return _Trace.APPLIES
        return _Trace.REWORKED if is_reworked else _Trace.CONFLICTS

    def _trace_without_merging(self, original: Commit) -> _Trace:
        """Of a pick none of whose files the commit changes."""
        contents, sha = self._contents, self._commit.sha
        paths = contents.taken_paths(original)
        if not any(size(self._lacking(path)) for path in paths):
            return _Trace.FOUND  # Another pick of the list undoes it.
        if contents.seems_to_hold(sha, original):
            return _Trace.ALREADY_THERE
        if original.parents and contents.are_same(contents.paths(original), sha, original.parents[0]):
            return _Trace.APPLIES
        # Where the fork has deleted its files, there was nothing to take.
        return _Trace.CONFLICTS if contents.has_any(sha, paths) else _Trace.FOUND

    def _shows_in(self, original: Commit, path: str) -> bool:
        """The commit has most of those lines of the pick that no other pick of it undoes."""
        lines, lacking = self._contents.upstream_lines(original, [path]), self._lacking(path)
        if surviving := common(telling(lines), self._expected(path)):
            return 2 * common(telling(lines), lacking) < surviving
        # Nothing of it is left to see, so it is there if the picks that undo it are.
        others = (self._contents.upstream_lines(other, [path]) for other in self._writers.get(path, ()))
        undoing = [other for other in others if opposes(lines, other)]
        return bool(undoing) and not any(common(each, lacking) for each in (lines, *undoing))

    def _has_other_changes(self, path: str) -> bool:
        return opposes(self._contents.fork_lines(self._commit, [path]), self._lacking(path))

    def _lacking(self, path: str) -> Lines:
        """What the picks would do together, less what the commit does."""
        lacking = self._expected(path).copy()
        lacking.subtract(self._contents.fork_lines(self._commit, [path]))
        return lacking

    def _expected(self, path: str) -> Lines:
        if path not in self._together:
            self._together[path] = Lines()
            for original in self._writers.get(path, ()):
                self._together[path].update(self._contents.upstream_lines(original, [path]))
        return self._together[path]
