"""Compares a pick's patch with upstream's, line by line, as `git range-diff` would without messages and context."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from msgspec import Struct

from reactor.git.repo import Repo
from reactor.git.runner import GitError
from reactor.model import Commit, Merge, TreeId
from reactor.pick.pairing import FilePatch, Pairing, pair_files, text_of
from reactor.pick.picker import Picker

_CONTEXT_LINES = 2
# Beyond this, aligning the two patches would take minutes.
_MOST_ALIGNED_LINES = 4000


class FileDifference(Struct, frozen=True):
    """A line's first column has `-` if only upstream's patch has it, and `+` if only the pick's. `#` starts a note."""

    path: str
    lines: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join((f"## {self.path}", *self.lines))


def interdiff(picker: Picker, patch: Commit, before: TreeId, after: TreeId, by_git: Merge) -> list[FileDifference]:
    """The files in which the change from `before` to `after` is not `patch`. `by_git` is what git made of that."""
    repo = picker.repo
    found = [FileDifference(each.path, ("# paths.exclude drops its change.",)) for each in picker.dropped(patch)]
    try:
        pairings = pair_files(picker, patch, before, after)
    except GitError as error:
        return [*found, FileDifference(".", (f"# The patches cannot be compared: {error.message}",))]
    conflicted = {conflict.path for conflict in by_git.conflicts}
    for pairing in pairings:
        path = (pairing.picked or pairing.upstream or FilePatch("", "", None, None)).path
        is_gits_own = path not in conflicted and repo.file(by_git.tree, path) == repo.file(after, path)
        try:
            lines = tuple(_lines_of(repo, pairing, is_gits_own=is_gits_own, had_conflict=path in conflicted))
        except GitError:
            lines = ("# The clone lacks a version of this file.",)
        if lines:
            found.append(FileDifference(path, lines))
    return found


def _lines_of(repo: Repo, pairing: Pairing, *, is_gits_own: bool, had_conflict: bool) -> Iterator[str]:
    theirs, ours = (_changed_lines(repo, each) for each in (pairing.upstream, pairing.picked))
    old, new = [line for _, line in theirs], [line for _, line in ours]
    # Two diffs may cut one insertion at different lines.
    if old == new or (is_gits_own and sorted(old) == sorted(new)):
        if not (is_gits_own or had_conflict):
            yield "# It has upstream's lines, but not where git puts them."
        return
    if len(old) + len(new) > _MOST_ALIGNED_LINES:
        yield f"# Upstream's patch changes {len(old)} lines, and this one {len(new)}, which differ."
        return
    for group in SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(_CONTEXT_LINES):
        yield f"@@ near line {ours[min(group[0][3], len(ours) - 1)][0]}" if ours else "@@ left as it was"
        for kind, old_first, old_end, new_first, new_end in group:
            yield from (f"{' ' if kind == 'equal' else '-'}{line}" for line in old[old_first:old_end])
            yield from (f"+{line}" for line in new[new_first:new_end] if kind != "equal")


def _changed_lines(repo: Repo, patch: FilePatch | None) -> Sequence[tuple[int, str]]:
    """Each line that the patch removes or adds, with its sign, and where that is in the new file."""
    if patch is None:
        return []
    old, new = patch.old, patch.new
    modes = (old.mode if old else "none", new.mode if new else "none")
    lines = [(1, f" (the file's mode goes from {modes[0]} to {modes[1]})")] if modes[0] != modes[1] else []
    if patch.old_path != patch.path:
        lines.append((1, f" (the file is renamed to {patch.path.rpartition('/')[2]})"))
    texts = text_of(repo, old), text_of(repo, new)
    if texts[0] is None or texts[1] is None:
        return [*lines, (1, f" (the content becomes {new.oid[:12] if new else 'nothing'})")]
    removed, added = (text.decode(errors="replace").removesuffix("\n").split("\n") if text else [] for text in texts)
    hunks = repo.differ.hunks(old, new) if old and new else [((0, len(removed)), (0, len(added)))]
    for gone, come in hunks:
        lines += ((come[0] + 1, f"-{line}") for line in removed[slice(*gone)])
        lines += ((come[0] + number, f"+{line}") for number, line in enumerate(added[slice(*come)], 1))
    return lines
