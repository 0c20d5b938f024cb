"""A linked worktree in which a person resolves a conflict with git's usual tools."""

import shutil
from pathlib import Path

from reactor.git.repo import Repo
from reactor.git.runner import Git
from reactor.git.stages import mark_unmerged, unmerged_paths
from reactor.model import Merge


class ConflictWorktree:
    def __init__(self, clone: Repo, folder: Path) -> None:
        self._clone = clone
        self._folder = folder

    def show(self, head: str, merge: Merge) -> None:
        """Leaves the files and the index as `git cherry-pick` would have."""
        self.remove()
        self._clone.git("worktree", "add", "-q", "--force", "--detach", "--no-checkout", str(self._folder), head)
        git = self._git()
        git("read-tree", "--reset", "-u", merge.tree, config={"core.sparseCheckout": "false"})
        mark_unmerged(git, merge.conflicts)

    def unmerged(self) -> set[str]:
        return unmerged_paths(self._git())

    def untracked(self) -> list[str]:
        return [path for path in self._git()("ls-files", "-oz", "--exclude-standard").split("\0") if path]

    def snapshot(self) -> str:
        """The tracked files as they are on disk. The person's index stays as it is."""
        git = self._git()
        index = Path(git("rev-parse", "--path-format=absolute", "--git-path", "index"))
        copy = {"GIT_INDEX_FILE": str(shutil.copy2(index, index.with_name("index.reactor")))}
        git("add", "--update", environment=copy)
        return git("write-tree", environment=copy)

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._clone.git.attempt("worktree", "remove", "--force", "--force", str(self._folder))

    def _git(self) -> Git:
        git = Git(self._folder)
        git.credentials = self._clone.git.credentials
        return git
