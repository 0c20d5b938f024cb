"""Reads and writes a clone's objects and refs. The index and the work tree are never involved."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from reactor.errors import ReactorError, UsageError
from reactor.git.diffs import Differ
from reactor.git.objects import EMPTY_TREE as EMPTY_TREE
from reactor.git.objects import ObjectStore
from reactor.git.runner import INSTALL_GIT, OLDEST_GIT, Git, GitError, decode
from reactor.model import Branch, Commit, CommitId, TreeId

NO_OBJECT = "0" * 40
_LOG_FIELDS = ("%H", "%T", "%P", "%an", "%ae", "%ad", "%ct")
_PLAIN_BRANCH = re.compile(r"\w+(?:[-/]\w+|\.(?!lock)\w+)*", re.ASCII)


def _is_branch_name(name: str) -> bool:
    # These are valid under refs/heads/, but a command would read them as something else.
    if name in ("HEAD", "@") or name.startswith("-") or "\0" in name:
        return False
    if _PLAIN_BRANCH.fullmatch(name):  # The usual names need no process.
        return True
    return Git(Path("/")).attempt("check-ref-format", f"refs/heads/{name}")[0] == 0


def check_branch_name(name: str) -> Branch:
    if not _is_branch_name(name):
        raise UsageError("bad-branch", f"{name!r} is not a branch name.", remedy="Give one such as release/3.8.x.")
    return Branch(name)


class Repo(ObjectStore):
    def __init__(self, path: Path) -> None:
        advice = "Run Reactor in the fork's clone, or name it with --repo."
        if not path.is_dir():
            raise UsageError("not-a-repository", f"{path} is not a folder.", remedy=advice)
        probe = Git(path)
        self.git_version = probe.version()
        if self.git_version < OLDEST_GIT:
            raise ReactorError("git-too-old", f"{probe('version')} is too old.", remedy=INSTALL_GIT)
        # In a bare clone the last question fails, after the others have been answered.
        questions = ("--git-common-dir", "--show-object-format", "--is-shallow-repository", "--git-path", "objects")
        _, output, errors = probe.attempt("rev-parse", "--path-format=absolute", *questions, "--show-toplevel")
        answers = [os.fsdecode(line) for line in output.splitlines()]
        if len(answers) < 4:
            raise UsageError("not-a-repository", f"{path} is no git clone ({errors.strip()}).", remedy=advice)
        if answers[1] != "sha1":
            raise UsageError("object-format", "Reactor works with SHA-1 repositories only, as GitHub does.")
        self.git_dir = Path(answers[0])
        self.is_shallow = answers[2] == "true"
        self.work_tree = Path(answers[4]) if len(answers) > 4 else None
        self.state_dir = self.git_dir / "reactor"
        super().__init__(Git(self.work_tree or self.git_dir), objects_folder=Path(answers[3]))
        self._commits: dict[CommitId, Commit] = {}

    @cached_property
    def config(self) -> dict[str, str]:
        entries = (entry.partition("\n") for entry in self.git("config", "-z", "--list").split("\0"))
        return {key: value if has_value else "true" for key, has_value, value in entries}

    @cached_property
    def differ(self) -> Differ:
        """Compares files with the algorithm that git's merges use."""
        return Differ(self.git, self.state_dir / "diffs", "histogram")

    @cached_property
    def context_differ(self) -> Differ:
        """As `differ`, with the three lines around each edit."""
        return Differ(self.git, self.state_dir / "diffs", "histogram", context_lines=3)

    @cached_property
    def blame_differ(self) -> Differ:
        """Compares files with the algorithm that `git blame` uses."""
        return Differ(self.git, self.state_dir / "diffs", "myers")

    @property
    def is_partial(self) -> bool:
        promisors = (key for key in self.config if key.startswith("remote.") and key.endswith(".promisor"))
        return "extensions.partialclone" in self.config or any(map(self.is_on, promisors))

    def is_on(self, key: str) -> bool:
        return self.config.get(key, "").lower() in ("true", "yes", "on", "1")

    def refs(self, *prefixes: str) -> dict[str, CommitId]:
        listing = self.git("for-each-ref", "--format=%(objectname) %(refname)", *prefixes)
        return {line[41:]: CommitId(line[:40]) for line in listing.split("\n") if line}

    def current_branch(self) -> Branch | None:
        _, output, _ = self.git.attempt("symbolic-ref", "-q", "HEAD")
        return Branch(decode(output).strip().removeprefix("refs/heads/")) or None

    def find(self, name: str) -> CommitId | None:
        """The commit that a revision names, if there is one. `revision:path` gives what is at that path."""
        status, output, _ = self.git.attempt("rev-parse", "-q", "--verify", "--end-of-options", name)
        return None if status else CommitId(output.decode().strip())

    def is_ancestor(self, older: CommitId, newer: CommitId) -> bool:
        status, _, errors = self.git.attempt("merge-base", "--is-ancestor", older, newer)
        if status > 1:
            raise GitError("merge-base", errors)
        return status == 0

    def merge_base(self, one: str, other: str) -> CommitId | None:
        found = self.git.attempt("merge-base", one, other)[1].decode().strip()
        return CommitId(found) if found else None

    def log(self, *selection: str, paths: Iterable[str] = (), stdin: bytes = b"") -> list[Commit]:
        layout = "--format=" + "%x00".join((*_LOG_FIELDS, "%B"))
        arguments = ("log", "-z", "--date=raw", "--no-notes", layout, *selection, "--", *paths)
        fields = self.git.raw(*arguments, stdin=stdin).decode("utf-8", "replace").split("\0")
        width = len(_LOG_FIELDS) + 1
        rows = (fields[start : start + width] for start in range(0, len(fields) - 1, width))
        commits = [
            Commit(
                CommitId(sha),
                TreeId(tree),
                tuple(map(CommitId, parents.split())),
                name,
                email,
                date,
                int(committed or 0),
                message,
            )
            for sha, tree, parents, name, email, date, committed, message in rows
        ]
        # A log of some paths may show other parents than the true ones, and so does a shallow clone.
        if not paths and not self.is_shallow:
            self._commits.update((commit.sha, commit) for commit in commits)
        return commits

    def tree_of(self, revision: str) -> TreeId:
        commit = self._commits.get(CommitId(revision))
        return commit.tree if commit else super().tree_of(revision)

    def shas(self, *selection: str, paths: Iterable[str] = ()) -> list[CommitId]:
        return [CommitId(sha) for sha in self.git("rev-list", *selection, "--", *paths).split()]

    def commits(self, shas: Sequence[CommitId]) -> list[Commit]:
        unknown = "\n".join(sha for sha in shas if sha not in self._commits)
        read = self.log("--no-walk=unsorted", "--stdin", stdin=unknown.encode()) if unknown else []
        by_sha = {commit.sha: commit for commit in read}
        return [by_sha.get(sha) or self._commits[sha] for sha in shas]

    def commit(self, sha: CommitId) -> Commit:
        return self.commits([sha])[0]

    def set_branch(self, branch: Branch, commit: CommitId, expected: CommitId | None) -> None:
        ref = f"refs/heads/{branch}"
        if f"branch {ref}" in self.git("worktree", "list", "--porcelain").split("\n"):
            raise ReactorError(
                "branch-in-use", f"{branch} is checked out.", remedy="Switch away from it, and run again."
            )
        name, email = self.committer
        identity = {"GIT_COMMITTER_NAME": name, "GIT_COMMITTER_EMAIL": email}
        self.git("update-ref", ref, commit, expected or NO_OBJECT, environment=identity)

    @property
    def committer(self) -> tuple[str, str]:
        def chosen(part: str) -> str | None:
            configured = self.config.get(f"committer.{part}") or self.config.get(f"user.{part}")
            return os.environ.get(f"GIT_COMMITTER_{part.upper()}") or configured

        return chosen("name") or "Reactor", chosen("email") or "reactor@backport.invalid"
