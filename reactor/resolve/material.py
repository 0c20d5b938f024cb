"""What the briefs and the model's tools show of a task: upstream's patch, and each conflict with its base."""

from collections.abc import Sequence
from difflib import unified_diff
from functools import cached_property

from msgspec import Struct

from reactor.git.history import patch_between
from reactor.git.merge import with_conflict_style
from reactor.git.objects import EMPTY_TREE
from reactor.model import Conflict, Merge
from reactor.pick.picker import Picker
from reactor.resolve.markers import lines_to_show, marked_blocks, sides_of
from reactor.resolve.resolution import Task

_LARGE_CONFLICT_LINES = 60


class UpstreamPatch:
    """The change that the task is meant to make, under the fork's paths."""

    def __init__(self, picker: Picker, task: Task) -> None:
        commit = task.undoing or (picker.as_one_commit(task.commit, task.base) if task.is_merge else task.commit)
        self._repo = picker.repo
        self._conflicts = task.merge.conflicts
        self.before, self.after = picker.as_the_fork_sees(commit)

    @cached_property
    def paths(self) -> list[str]:
        return [change.path for change in self._repo.changes(self.before, self.after)]

    def paths_behind(self, conflict: Conflict) -> list[str]:
        """Upstream's files that a conflict is about. One side may have renamed them."""
        blobs = {conflict.base, conflict.theirs} - {None}
        changes = self._repo.changes(self.before, self.after)
        return [
            each.path for each in changes if each.path == conflict.path or not blobs.isdisjoint((each.old, each.new))
        ]

    def of(self, paths: Sequence[str]) -> str | None:
        """The patch of some files. None where the clone lacks one of their versions."""
        return patch_between(self._repo, self.before, self.after, paths)


class ShownConflict(Struct, frozen=True):
    line: int
    # The conflict with its markers and the lines around it. Empty for a large one, which has the two diffs.
    marked: str = ""
    base_to_target: str = ""
    base_to_upstream: str = ""


def shown_conflicts(picker: Picker, merge: Merge, context: int) -> dict[str, list[ShownConflict]]:
    """The conflicts of each file that has markers, as the model's tools number them."""
    repo, tree = picker.repo, with_conflict_style(picker.repo, merge, "zdiff3").tree if merge.conflicts else EMPTY_TREE
    files = {conflict.path: lines_to_show(repo, repo.file(tree, conflict.path)) for conflict in merge.conflicts}
    return {path: [_shown(lines, *block, context) for block in marked_blocks(lines)] for path, lines in files.items()}


def _shown(lines: Sequence[str], start: int, end: int, context: int) -> ShownConflict:
    above, below = lines[max(0, start - context) : start], lines[end : end + context]
    whole = ShownConflict(start + 1, "".join((*above, *lines[start:end], *below)))
    ours, base, theirs = sides_of(lines[start:end])
    if end - start <= _LARGE_CONFLICT_LINES or not base:
        return whole

    def against_base(side: Sequence[str], name: str) -> str:
        return "".join(unified_diff([*above, *base, *below], [*above, *side, *below], "base", name))

    diffs = against_base(ours, "target"), against_base(theirs, "upstream")
    return ShownConflict(start + 1, "", *diffs)
