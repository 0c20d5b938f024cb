"""Reads a person's resolution out of their worktree, and notices when the worktree no longer shows the pick."""

from functools import cached_property

from msgspec.structs import replace

from reactor.git.repo import Repo
from reactor.git.worktree import ConflictWorktree
from reactor.model import Blob, CommitId, Conflict, Merge, TreeId
from reactor.plan.series import Pick
from reactor.render.text import some
from reactor.resolve.resolution import Resolution, ResolvedBy, has_markers, sides


class WorktreeReader:
    def __init__(self, repo: Repo, worktree: ConflictWorktree, shown: Pick, head: CommitId | None) -> None:
        """`shown` is the pick as it was put into the worktree, and `head` the commit that this was left at."""
        self._repo = repo
        self._worktree = worktree
        self._shown = shown
        self._head = head
        # Also those that were resolved already when it was shown.
        self._conflicts = {each.path: each for each in (*(shown.raw.conflicts if shown.raw else ()), *shown.conflicts)}

    @cached_property
    def snapshot(self) -> TreeId:
        return self._worktree.snapshot()

    @property
    def is_untouched(self) -> bool:
        """Whether the person has done nothing yet about the conflicts that were shown."""
        left = {conflict.path for conflict in self._shown.conflicts}
        return bool(left) and not self._edited and left <= self._worktree.unmerged()

    def complaint(self, *, skips: bool) -> str | None:
        """Why the worktree cannot be taken as it is. With `skips`, only why it cannot be given up."""
        if operation := self._worktree.operation():
            return f"A `git {operation}` is under way in the worktree. Finish or abort it, then continue."
        unfinished = None if skips else self._moved_state() or self._unresolved()
        # The worktree is removed at the end, so going on would lose new files.
        new = [] if unfinished else self._worktree.untracked()
        return f"{some(new)}: new to git. Take it with `git add`, or delete it, then continue." if new else unfinished

    def ignored_files(self) -> set[str]:
        """The files that only `.gitignore` keeps out of the resolution. A folder that it hides whole is a build's."""
        return {path for path in self._worktree.ignored() if not path.endswith("/")}

    def resolutions(self, reason: str | None) -> list[Resolution]:
        """What the person made of each conflict, and of each other file that they changed."""
        files = {path: self._repo.file(self.snapshot, path) for path in self._paths}
        made = (_resolution(path, blob, self._conflicts.get(path), reason) for path, blob in files.items())
        return [replace(resolution, person=self._repo.committer[0]) for resolution in made]

    @cached_property
    def _edited(self) -> list[str]:
        return [change.path for change in self._repo.changes(self._shown.tree, self.snapshot)]

    @property
    def _paths(self) -> list[str]:
        return list(dict.fromkeys([*(conflict.path for conflict in self._shown.conflicts), *self._edited]))

    def _unresolved(self) -> str | None:
        def is_marked(path: str) -> bool:
            conflict = self._conflicts.get(path)
            originals = sides(conflict) if conflict else (self._repo.file(self._shown.tree, path),)
            return has_markers(self._repo, self._repo.file(self.snapshot, path), originals)

        if marked := list(filter(is_marked, self._paths)):
            return f"Conflict markers are left in {some(marked)}. Remove them, then continue."
        if undecided := sorted(self._worktree.unmerged().intersection(self._paths).difference(self._edited)):
            return f"{some(undecided)}: keep it with `git add` or drop it with `git rm`, then continue."
        return None

    def _moved_state(self) -> str | None:
        """What git has done to the worktree as a whole, if that took the pick or the resolution out of it."""
        repo, head, expected = self._repo, self._worktree.head(), self._head
        for name, stash in self._worktree.stashes_on(head).items():
            if hidden := [
                each.path for each in repo.changes(head, stash) if repo.file(self.snapshot, each.path) == each.old
            ]:
                return f"Your changes to {some(hidden)} are in {name}. Run `git stash pop`, then continue."
        if expected and head != expected and not self._has_only_own_commits(head, expected):
            return (
                f"The worktree's HEAD has moved from {expected[:12]} to {head[:12]}, and its files are no longer the "
                f"pick's. Go back with `git switch --detach {expected[:12]}`, then continue."
            )
        return self._put_back_after_a_reset(head) if head == expected and self._worktree.was_reset() else None

    def _has_only_own_commits(self, head: CommitId, expected: CommitId) -> bool:
        """Whether the person has only committed on top of the worktree's HEAD, which is one way to resolve."""
        return self._repo.is_ancestor(expected, head) and not self._repo.shas("--merges", head, f"^{expected}")

    def _put_back_after_a_reset(self, head: CommitId) -> str | None:
        """Shows the pick again in the files that lost it. They equal the target's, so no edit is overwritten."""
        repo, shown = self._repo, self._shown
        picked = {change.path for change in repo.changes(shown.before, shown.tree)}
        picked.update(conflict.path for conflict in shown.conflicts)
        lost = sorted(path for path in picked if repo.file(self.snapshot, path) == repo.file(shown.before, path))
        # A file that a reset has only made unknown to git is still there, and is complained of as new.
        if not lost or self._worktree.untracked():
            return None
        tree = repo.edit_tree(self.snapshot, {path: repo.file(shown.tree, path) for path in lost})
        conflicts = tuple(conflict for conflict in shown.conflicts if conflict.path in lost)
        self._worktree.show(head, Merge(tree, conflicts), shown.commit.subject)
        return (
            f"git has reset the worktree, which took the pick out of {some(lost)}. That is put back. To keep the "
            "target's version of a file, run `git checkout HEAD -- FILE`, then continue."
        )


def _resolution(path: str, blob: Blob | None, conflict: Conflict | None, reason: str | None) -> Resolution:
    if conflict is None:
        return Resolution(path, blob, ResolvedBy.HAND, "Edited by hand.", reason or "The resolution needed it.")
    kept = {conflict.theirs: "Took upstream's version.", conflict.ours: "Kept the target's version."}
    action = kept.get(blob, "Merged by hand.") if blob else "Left the file out."
    return Resolution(path, blob, ResolvedBy.HAND, action, reason or f"{conflict.kind.capitalize()}.")
