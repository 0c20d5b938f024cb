"""Reads a person's resolution out of their worktree."""

from collections.abc import Sequence

from reactor.git.repo import Repo
from reactor.git.worktree import ConflictWorktree
from reactor.model import Blob, Conflict, Merge
from reactor.render.text import some
from reactor.resolve.resolution import Answer, Resolution, ResolvedBy, has_markers, sides


def answer_by_hand(
    repo: Repo,
    worktree: ConflictWorktree,
    snapshot: str,
    shown: Merge,
    conflicts: Sequence[Conflict],
    reason: str | None,
) -> Answer:
    """What the person changed of the shown tree, or a complaint if they have not finished.

    `conflicts` are all of the pick's, also those that were resolved already when it was shown.
    """
    by_path = {conflict.path: conflict for conflict in (*conflicts, *shown.conflicts)}
    edited = [change.path for change in repo.changes(shown.tree, snapshot)]
    paths = list(dict.fromkeys([*(conflict.path for conflict in shown.conflicts), *edited]))
    files = {path: repo.file(snapshot, path) for path in paths}
    originals = {path: sides(by_path[path]) if path in by_path else (repo.file(shown.tree, path),) for path in paths}
    if marked := [path for path in paths if has_markers(repo, files[path], originals[path])]:
        return Answer(complaint=f"Conflict markers are left in {some(marked)}. Remove them, then continue.")
    if undecided := sorted(worktree.unmerged().intersection(paths).difference(edited)):
        return Answer(complaint=f"{some(undecided)}: keep it with `git add` or drop it with `git rm`, then continue.")
    if new := worktree.untracked():
        # The worktree is removed at the end, so going on would lose them.
        return Answer(complaint=f"{some(new)}: new to git. Take it with `git add`, or delete it, then continue.")
    return Answer(tuple(_resolution(path, files[path], by_path.get(path), reason) for path in paths))


def _resolution(path: str, blob: Blob | None, conflict: Conflict | None, reason: str | None) -> Resolution:
    if conflict is None:
        return Resolution(path, blob, ResolvedBy.HAND, "Edited by hand.", reason or "The resolution needed it.")
    kept = {conflict.theirs: "Took upstream's version.", conflict.ours: "Kept the target's version."}
    action = kept.get(blob, "Merged by hand.") if blob else "Left the file out."
    return Resolution(path, blob, ResolvedBy.HAND, action, reason or f"{conflict.kind.capitalize()}.")
