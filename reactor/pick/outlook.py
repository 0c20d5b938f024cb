"""Tells without a merge that a search for prerequisites cannot succeed.

A commit that changes or adjoins a line which the tree lacks needs the commit that wrote that line, and so on backwards.
"""

from collections import deque
from collections.abc import Mapping, Sequence, Set
from enum import Enum, auto

from reactor.git.diffs import Hunk, Lines
from reactor.model import Commit, FileChange
from reactor.pick.picker import Picker


class Outlook(Enum):
    WORTH_A_SEARCH = auto()
    # The fork itself changed or removed a line that is needed.
    IMPOSSIBLE = auto()
    TOO_MANY = auto()


def outlook(
    picker: Picker, tree: str, goal: Commit, missing: Mapping[str, Commit], most: int, assume_resolved: Set[str]
) -> Outlook:
    needed: set[str] = set()
    waiting = deque([] if picker.merges_by_union or goal.sha in assume_resolved else [goal])
    while waiting:
        commit = waiting.popleft()
        dropped = set(picker.dropped(commit))
        for change in picker.repo.changes_of(commit):
            if change in dropped or not (spans := _lacking_lines(picker, tree, commit, change, missing)):
                continue
            blame = picker.history(commit).blame(commit.parents[0], change.path, spans, among=missing)
            if blame.has_older_lines or not blame.writers <= missing.keys():
                return Outlook.IMPOSSIBLE
            waiting += (missing[sha] for sha in sorted(blame.writers - needed - assume_resolved))
            needed |= blame.writers
            if len(needed) > most:
                return Outlook.TOO_MANY
    return Outlook.WORTH_A_SEARCH


def _lacking_lines(
    picker: Picker, tree: str, commit: Commit, change: FileChange, missing: Mapping[str, Commit]
) -> list[Lines]:
    """The lines that the change builds on and that the tree's file has nowhere, for hunks that it has not yet got."""
    repo, old, new = picker.repo, change.old, change.new
    own = repo.file(tree, picker.fork_path(change.path))
    if not (old and new and old.is_regular and new.is_regular) or own == old or (own and not own.is_regular):
        return []
    # Unless the file is yet to come, the tree may have it by another name.
    if own is None and picker.history(commit).creator(commit.parents[0], change.path) not in missing:
        return []
    before, after = repo.content(old).split(b"\n"), repo.content(new).split(b"\n")
    own_lines = set(repo.content(own).split(b"\n") if own else ()) | {b""}
    return [
        (number, number + 1)
        for hunk in repo.differ.hunks(old, new)
        if not own_lines.issuperset(after[slice(*hunk[1])])
        for number in _lines_in_the_way(hunk, before, after)
        if before[number] not in own_lines
    ]


def _lines_in_the_way(hunk: Hunk, before: Sequence[bytes], after: Sequence[bytes]) -> range:
    """git calls it a conflict if the other side changed the lines that a hunk replaces, or one next to them."""
    (first, end), (added_first, added_end) = hunk
    slide = 0
    # An insertion that could stand in several places is merged at the last of them.
    while first == end and added_end + slide < len(after) and after[added_first + slide] == after[added_end + slide]:
        slide += 1
    return range(max(0, first + slide - 1), min(len(before), end + slide + 1))
