"""A linked worktree in which a person resolves a conflict with git's usual tools."""

import shutil
from pathlib import Path

from reactor.git.repo import Repo
from reactor.git.runner import Git, encode
from reactor.git.stages import mark_unmerged, unmerged_paths
from reactor.model import Merge, TreeId

# A conflict may lie outside the cone of a sparse clone.
_WHOLE = {"core.sparseCheckout": "false", "index.sparse": "false", "core.splitIndex": "false"}


class ConflictWorktree:
    def __init__(self, clone: Repo, folder: Path) -> None:
        self._clone = clone
        self._folder = folder

    @property
    def exists(self) -> bool:
        return (self._folder / ".git").is_file()

    def show(self, head: str, merge: Merge) -> None:
        """Leaves the files and the index as `git cherry-pick` would have. Ignored files, such as a build's, stay."""
        if not self.exists:
            self.remove()
            arguments = ("-q", "--force", "--detach", "--no-checkout", str(self._folder), head)
            self._clone.git("worktree", "add", *arguments, config=_WHOLE)
        git = self._git()
        index = self._index(git)
        index.with_name("index.lock").unlink(missing_ok=True)  # The caller holds a lock, so a killed run left it.
        git("read-tree", "--reset", "-u", merge.tree, config=_WHOLE)
        mark_unmerged(git, merge.conflicts)
        name, email = self._clone.committer
        identity = {"GIT_COMMITTER_NAME": name, "GIT_COMMITTER_EMAIL": email}
        git("update-ref", "--no-deref", "HEAD", head, environment=identity)

    def unmerged(self) -> set[str]:
        return unmerged_paths(self._git())

    def untracked(self) -> list[str]:
        return [path for path in self._git()("ls-files", "-oz", "--exclude-standard").split("\0") if path]

    def snapshot(self) -> TreeId:
        """The tracked files as they are on disk. The person's index stays as it is."""
        git = self._git()
        index = self._index(git)
        copy = index.with_name("index.reactor")
        copy.with_name("index.reactor.lock").unlink(missing_ok=True)
        shutil.copy2(index, copy)
        environment = {"GIT_INDEX_FILE": str(copy)}
        # git does not look at a file that the index marks as outside the cone, or as unchanged.
        rows = git("ls-files", "-vz", environment=environment, config=_WHOLE).split("\0")
        hidden = [row[2:] for row in rows if row[:1] in ("S", "s", "h") and (self._folder / row[2:]).exists()]
        for flag in ("--no-skip-worktree", "--no-assume-unchanged") if hidden else ():
            paths = encode("\0".join(hidden))
            git("update-index", flag, "-z", "--stdin", stdin=paths, environment=environment, config=_WHOLE)
        git("add", "--update", environment=environment, config=_WHOLE)
        return TreeId(git("write-tree", environment=environment, config=_WHOLE))

    def has_index(self) -> bool:
        return self.exists and self._index(self._git()).exists()

    def conflict_style(self) -> str:
        """The person's own `merge.conflictStyle`, which Reactor overrides for its merges."""
        _, output, _ = self._clone.git.attempt("config", "--show-scope", "--get-all", "merge.conflictStyle")
        rows = [row.split() for row in output.decode(errors="replace").splitlines()]
        return next((row[-1] for row in reversed(rows) if row[0] != "command"), "merge")

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._clone.git.attempt("worktree", "remove", "--force", "--force", str(self._folder))

    def _index(self, git: Git) -> Path:
        return Path(git("rev-parse", "--path-format=absolute", "--git-path", "index"))

    def _git(self) -> Git:
        git = Git(self._folder)
        git.credentials = self._clone.git.credentials
        return git
