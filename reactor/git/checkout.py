"""A repository of its own, which borrows the clone's objects, for running code that we do not trust.

A linked worktree would share the clone's config, and with it any stored credentials.
"""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from reactor.git.repo import Repo
from reactor.git.runner import Git, GitError
from reactor.git.stages import mark_unmerged, unmerged_paths
from reactor.model import Conflict

_CONFIG = "[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tlogAllRefUpdates = false\n"


class Checkout:
    def __init__(self, clone: Repo, folder: Path) -> None:
        self.folder = folder
        self._clone = clone
        self._git_dir = folder / ".git"
        folder.mkdir(parents=True, exist_ok=True)
        isolated = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": str(self._git_dir)}
        self._git = Git(folder, isolated)

    def switch(self, tree: str, keep: Iterable[str] = ()) -> None:
        """Rewrites only the files that differ, and removes strays except the ignored and the kept ones.

        The caller holds a lock, so whatever looks busy or broken here was left by a killed run.
        """
        try:
            self._switch(tree, keep)
        except (GitError, OSError):
            shutil.rmtree(self._git_dir, ignore_errors=True)
            self._git_dir.unlink(missing_ok=True)
            self._switch(tree, keep)

    def mark_unmerged(self, conflicts: Iterable[Conflict]) -> None:
        mark_unmerged(self._git, conflicts)

    def unmerged(self) -> set[str]:
        return unmerged_paths(self._git)

    def snapshot(self, tree: str) -> str:
        """What the files of `tree` have become, as a tree of the clone. The index here is not trusted."""
        self._reset_repository()
        into_clone = {
            "GIT_OBJECT_DIRECTORY": str(self._clone.git_dir / "objects"),
            "GIT_INDEX_FILE": str(self._git_dir / "snapshot"),
        }
        self._git("read-tree", tree, environment=into_clone)
        self._git("add", "--all", environment=into_clone)
        return self._git("write-tree", environment=into_clone)

    def _switch(self, tree: str, keep: Iterable[str]) -> None:
        self._reset_repository()
        (self._git_dir / "HEAD").write_text(f"{self._clone.scratch_commit(tree)}\n")
        self._git("update-index", "-q", "--refresh", "--unmerged")
        self._git("read-tree", "--reset", "-u", tree)
        self._git("clean", "-ffdq", *(f"--exclude={pattern}" for pattern in keep))

    def _reset_repository(self) -> None:
        # The config is rewritten, because code that ran here could have put a filter into it.
        for folder in ("objects/info", "refs"):
            (self._git_dir / folder).mkdir(parents=True, exist_ok=True)
        (self._git_dir / "config").write_text(_CONFIG)
        (self._git_dir / "objects/info/alternates").write_text(f"{self._clone.git_dir / 'objects'}\n")
        (self._git_dir / "index.lock").unlink(missing_ok=True)


def missing_files(repo: Repo, tree: str) -> list[str]:
    listing = repo.git("rev-list", "--objects", "--missing=print", "--no-object-names", tree)
    return [line[1:] for line in listing.split() if line.startswith("?")]
