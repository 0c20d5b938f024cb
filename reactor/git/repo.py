"""Reads and writes a clone's objects and refs. The index and the work tree are never involved."""

import os
import re
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from reactor.errors import ReactorError, UsageError
from reactor.git.runner import OLDEST_GIT, Git, GitError, decode, encode
from reactor.memo import remembered
from reactor.model import Blob, Commit, CommitId, FileChange, TreeId

EMPTY_TREE = TreeId("4b825dc642cb6eb9a060e54bf8d69288fbee4904")
NO_OBJECT = "0" * 40
_LOG_FIELDS = ("%H", "%T", "%P", "%an", "%ae", "%ad", "%ct")
_BAD_IN_BRANCH = re.compile(r"^[-/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$|^@$|^HEAD$|^$")


def check_branch_name(name: str) -> str:
    if _BAD_IN_BRANCH.search(name):
        raise UsageError("bad-branch", f"{name!r} is not a branch name. Give one such as release/3.8.x.")
    return name


def _text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")  # As git itself reads a message that is not UTF-8.


def _blob(mode: str, oid: str) -> Blob | None:
    return None if oid == NO_OBJECT else Blob(mode, oid)


class Repo:
    def __init__(self, path: Path) -> None:
        advice = "Run Reactor in the fork's clone, or name it with --repo."
        if not path.is_dir():
            raise UsageError("not-a-repository", f"{path} is not a folder. {advice}")
        probe = Git(path)
        self.git_version = probe.version()
        if self.git_version < OLDEST_GIT:
            raise ReactorError("git-too-old", f"{probe('version')} is too old. Install git 2.38 or later.")
        # In a bare clone the last question fails, after the others have been answered.
        questions = ("--git-common-dir", "--show-object-format", "--is-shallow-repository", "--show-toplevel")
        _, output, errors = probe.attempt("rev-parse", "--path-format=absolute", *questions)
        answers = decode(output).splitlines()
        if len(answers) < 3:
            raise UsageError("not-a-repository", f"{path} is no git clone ({errors.strip()}). {advice}")
        if answers[1] != "sha1":
            raise UsageError("object-format", "Reactor works with SHA-1 repositories only, as GitHub does.")
        self.git_dir = Path(answers[0])
        self.is_shallow = answers[2] == "true"
        self.work_tree = Path(answers[3]) if len(answers) > 3 else None
        self.state_dir = self.git_dir / "reactor"
        self.git = Git(self.work_tree or self.git_dir)
        self._reader: Any = None
        self._reading = threading.Lock()

    @cached_property
    def config(self) -> dict[str, str]:
        entries = (entry.partition("\n") for entry in self.git("config", "-z", "--list").split("\0"))
        return {key: value if has_value else "true" for key, has_value, value in entries}

    def is_on(self, key: str) -> bool:
        return self.config.get(key, "").lower() in ("true", "yes", "on", "1")

    def refs(self, *prefixes: str) -> dict[str, str]:
        listing = self.git("for-each-ref", "--format=%(objectname) %(refname)", *prefixes)
        return {line[41:]: line[:40] for line in listing.split("\n") if line}

    def current_branch(self) -> str | None:
        _, output, _ = self.git.attempt("symbolic-ref", "-q", "HEAD")
        return decode(output).strip().removeprefix("refs/heads/") or None

    def find(self, name: str) -> str | None:
        """The object that a revision names, if there is one."""
        status, output, _ = self.git.attempt("rev-parse", "-q", "--verify", "--end-of-options", name)
        return None if status else output.decode().strip()

    def is_ancestor(self, older: str, newer: str) -> bool:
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
        fields = [_text(field) for field in self.git.raw(*arguments, stdin=stdin).split(b"\0")]
        width = len(_LOG_FIELDS) + 1
        rows = (fields[start : start + width] for start in range(0, len(fields) - 1, width))
        return [
            Commit(sha, tree, tuple(parents.split()), name, email, date, int(committed or 0), message)
            for sha, tree, parents, name, email, date, committed, message in rows
        ]

    def shas(self, *selection: str, paths: Iterable[str] = ()) -> list[str]:
        return self.git("rev-list", *selection, "--", *paths).split()

    def commits(self, shas: Sequence[str]) -> list[Commit]:
        return self.log("--no-walk=unsorted", "--stdin", stdin="\n".join(shas).encode()) if shas else []

    def commit(self, sha: str) -> Commit:
        return self.commits([sha])[0]

    def tree_of(self, commit: str) -> TreeId:
        data = self.read(f"{commit}^{{commit}}")
        if data is None:
            raise GitError("cat-file", f"the clone lacks the commit {commit}")
        return TreeId(data[5:45].decode())

    def read(self, name: str) -> bytes | None:
        """An object by id or as `revision:path`; None if there is none."""
        with self._reading:
            size = self._ask("contents", name)
            return None if size is None else bytes(self._reader.proc.stdout.read(size + 1)[:-1])

    def size(self, blob: Blob) -> int:
        with self._reading:
            return self._ask("info", blob.oid) or 0

    def _ask(self, question: str, name: str) -> int | None:
        """Asks the one long-lived git about an object, and returns the object's size."""
        self._reader = self._reader or self.git.start("cat-file", "--batch-command")
        process = self._reader.proc
        process.stdin.write(encode(f"{question} {name}\n"))
        process.stdin.flush()
        header = process.stdout.readline()
        if not header:
            self._reader = None
            raise GitError("cat-file", process.communicate()[1].decode("utf-8", "replace"))
        size = header.split()[-1]
        return int(size) if size.isdigit() else None

    def content(self, blob: Blob) -> bytes:
        data = self.read(blob.oid)
        if data is None:
            raise GitError("cat-file", f"the clone lacks the file {blob.oid}")
        return data

    def files(self, revision: str, *paths: str) -> dict[str, Blob]:
        listing = self.git("ls-tree", "-rz", "--full-tree", revision, "--", *paths)
        rows = (row.partition("\t") for row in listing.split("\0") if row)
        return {path: Blob(about[:6], about[-40:]) for about, _, path in rows}

    @remembered
    def changes(self, old: str, new: str) -> tuple[FileChange, ...]:
        """What differs between two commits or trees, given by id. A rename is a removal and an addition."""
        fields = self.git("diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", old, new).split("\0")
        rows = zip((about[1:].split() for about in fields[0::2]), fields[1::2], strict=False)
        return tuple(FileChange(path, _blob(about[0], about[2]), _blob(about[1], about[3])) for about, path in rows)

    def changes_of(self, commit: Commit) -> tuple[FileChange, ...]:
        return self.changes(commit.parents[0] if commit.parents else EMPTY_TREE, commit.sha)

    def write_blob(self, data: bytes) -> str:
        return self.git("hash-object", "-w", "--stdin", "--no-filters", stdin=data)

    def edit_tree(self, tree: str, edits: Mapping[str, Blob | None]) -> TreeId:
        """The tree with some paths replaced, or removed where the edit is None."""
        if not edits:
            return TreeId(tree)
        removals_first = sorted(edits.items(), key=lambda edit: edit[1] is not None)
        rows = "".join(
            f"{blob.mode} {blob.oid}\t{path}\0" if blob else f"0 {NO_OBJECT}\t{path}\0" for path, blob in removals_first
        )
        with tempfile.TemporaryDirectory(prefix="reactor-index-") as folder:
            own_index: dict[str, Any] = {
                "environment": {"GIT_INDEX_FILE": f"{folder}/index"},
                "config": {"core.splitIndex": "false", "core.sparseCheckout": "false"},
            }
            self.git("read-tree", tree, **own_index)
            self.git("update-index", "-z", "--replace", "--index-info", stdin=encode(rows), **own_index)
            return TreeId(self.git("write-tree", "--missing-ok", **own_index))

    def scratch_commit(self, tree: str, parent: str | None = None) -> CommitId:
        """A throw-away commit. The same tree and parent always give the same id."""
        # Dated far ahead: git visits newer commits first, and would walk all history before it found the parent.
        who = "Reactor <> 4000000000 +0000"
        parent_line = f"parent {parent}\n" if parent else ""
        text = f"tree {tree}\n{parent_line}author {who}\ncommitter {who}\n\nscratch\n"
        return CommitId(self.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=text.encode()))

    def set_branch(self, branch: str, commit: str, expected: str | None) -> None:
        ref = f"refs/heads/{branch}"
        if f"branch {ref}" in self.git("worktree", "list", "--porcelain").split("\n"):
            raise ReactorError("branch-in-use", f"{branch} is checked out. Switch away from it, and run again.")
        name, email = self.committer
        identity = {"GIT_COMMITTER_NAME": name, "GIT_COMMITTER_EMAIL": email}
        self.git("update-ref", ref, commit, expected or NO_OBJECT, environment=identity)

    @property
    def committer(self) -> tuple[str, str]:
        def chosen(part: str) -> str | None:
            configured = self.config.get(f"committer.{part}") or self.config.get(f"user.{part}")
            return os.environ.get(f"GIT_COMMITTER_{part.upper()}") or configured

        return chosen("name") or "Reactor", chosen("email") or "reactor@backport.invalid"
