"""What commits really changed, and whether a tree holds a change. Messages are checked against this."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from enum import StrEnum
from posixpath import basename

from msgspec.structs import replace

from reactor.background import in_background
from reactor.git.history import changed_paths, patch_ids
from reactor.git.repo import Repo
from reactor.git.runner import GitError
from reactor.ledger.lines import Lines, line_changes
from reactor.model import Commit, Merge
from reactor.pick.picker import Picker
from reactor.settings.patterns import matcher
from reactor.settings.schema import Paths
from reactor.storage import digest, load_cached, save

_SHARE_OF_LINES = 0.9
_OUR_SIDE = re.compile(rb"^<{7,}[^\n]*\n(.*?)^[|=]{7}", re.MULTILINE | re.DOTALL)


class Presence(StrEnum):
    """What picking a commit onto a tree would do."""

    PRESENT = "present"
    ABSENT = "absent"
    # It conflicts, or the clone lacks a file.
    UNCLEAR = "unclear"


def presence_in(tree: str, merge: Merge | None) -> Presence:
    if merge is None or merge.conflicts:
        return Presence.UNCLEAR
    return Presence.PRESENT if merge.tree == tree else Presence.ABSENT


def try_pick(picker: Picker, tree: str, commit: Commit) -> Merge | None:
    """None where the clone lacks a file: one such commit must not end a scan."""
    try:
        return picker.apply(tree, commit)
    except GitError:
        return None


class Contents:
    """Answers from a cache in the git folder where it can. `save` writes that."""

    def __init__(self, repo: Repo, picker: Picker, paths: Paths) -> None:
        self._repo = repo
        self._picker = picker
        self._is_excluded = matcher(paths.exclude) if paths.exclude else None
        self._rules = digest(paths.map, paths.exclude, repo.git_version)
        self._file = repo.state_dir / "cache" / "ledger.json"
        self._known = load_cached(self._file, dict[str, list[str]]) or {}
        self._saved = len(self._known)
        self._listing: dict[str, Future[dict[str, list[str]]]] = {}
        self._hashing: dict[str, Future[dict[str, str]]] = {}
        self._lines: dict[tuple[str, str], dict[bytes, int]] = {}
        self._taken_paths: dict[str, dict[str, str]] = {}

    def save(self) -> None:
        if len(self._known) != self._saved:
            save(self._file, self._known)
            self._saved = len(self._known)

    def cached(self, question: Sequence[object], answer: Callable[[], Iterable[str]]) -> list[str]:
        """The question has to name all that the answer depends on, but for the fork's path rules."""
        key = digest(self._rules, question)
        if key not in self._known:
            self._known[key] = list(answer())
        return self._known[key]

    def load_paths_ahead(self, commits: Iterable[Commit]) -> None:
        """Lists the files of many commits with one git, which runs while the caller does something else."""
        wanted = [commit for commit in commits if commit.sha not in self._known and commit.sha not in self._listing]
        if wanted:
            listing = in_background(changed_paths, self._repo, list(dict.fromkeys(wanted)))
            self._listing.update((commit.sha, listing) for commit in wanted)

    def paths(self, commit: Commit) -> list[str]:
        if commit.sha not in self._known:
            self.load_paths_ahead([commit])
            self._known.update(self._listing[commit.sha].result())
        return self._known[commit.sha]

    def taken_paths(self, original: Commit) -> Mapping[str, str]:
        """The files that a pick of an upstream commit changes: the fork's name for each, with upstream's."""
        if original.sha not in self._taken_paths:
            names = {self._picker.fork_path(path): path for path in self.paths(original)}
            if excluded := self._is_excluded:
                names = {ours: theirs for ours, theirs in names.items() if not excluded(ours) and not excluded(theirs)}
            self._taken_paths[original.sha] = names
        return self._taken_paths[original.sha]

    def share_a_file(self, commit: Commit, original: Commit) -> bool:
        """By name alone, since a file may have moved."""
        return not set(map(basename, self.paths(commit))).isdisjoint(map(basename, self.taken_paths(original)))

    def load_patch_ids_ahead(self, commits: Iterable[Commit]) -> None:
        wanted = [c for c in commits if self._patch_key(c.sha) not in self._known and c.sha not in self._hashing]
        if wanted:
            hashing = in_background(patch_ids, self._repo, wanted)
            self._hashing.update((commit.sha, hashing) for commit in wanted)

    def patch_ids(self, commits: Sequence[Commit]) -> dict[str, str]:
        """A commit whose files the clone lacks has none."""
        self.load_patch_ids_ahead(commits)
        for hashing in set(self._hashing.values()):
            self._known.update((self._patch_key(sha), [patch_id]) for sha, patch_id in hashing.result().items())
        return {c.sha: patch_id for c in commits for patch_id in self._known.get(self._patch_key(c.sha), ())}

    def _patch_key(self, sha: str) -> str:
        return f"{sha} {self._rules}"

    def fork_lines(self, commit: Commit, paths: Iterable[str]) -> Lines:
        """What a commit of the fork does in these files."""
        changed = set(self.paths(commit)).intersection(paths)
        return self._lines_in(commit, {path: path for path in changed})

    def upstream_lines(self, original: Commit, paths: Iterable[str] | None = None) -> Lines:
        """What a pick of an upstream commit does in these files of the fork, or in all."""
        names = self.taken_paths(original)
        if paths is not None:
            names = {path: names[path] for path in paths if path in names}
        return self._lines_in(original, names)

    def edits_the_place(self, commit: Commit, original: Commit) -> bool:
        """Of a pick that conflicts with the commit's tree: the commit wrote some of the lines that are in its way."""

        def by_merges() -> list[str]:
            before = self._in_the_way(self._repo.tree_of(commit.parents[0]), original) if commit.parents else set()
            return sorted({path for path, _ in self._in_the_way(commit.tree, original) - before})

        return bool(self.cached(("place", commit.sha, original.sha), by_merges))

    def are_same(self, paths: Iterable[str], one: str, other: str) -> bool:
        return all(self._read(one, path) == self._read(other, path) for path in paths)

    def seems_to_hold(self, revision: str, original: Commit) -> bool:
        """By its lines alone, which is far cheaper than a merge: nearly all that it adds is there.

        If it adds nothing, nearly all that it removes is gone.
        """
        lines = self.upstream_lines(original)
        there = {
            (path, line.strip())
            for path in self.taken_paths(original)
            for line in self._read(revision, path).split(b"\n")
        }
        held = [line in there for line, count in lines.items() if count > 0] or [line not in there for line in lines]
        return bool(held) and sum(held) >= _SHARE_OF_LINES * len(held)

    def has_any(self, revision: str, paths: Iterable[str]) -> bool:
        return any(self._read(revision, path) for path in paths)

    def has_line(self, revision: str, path: str, line: bytes) -> bool:
        return line in map(bytes.rstrip, self._read(revision, path).split(b"\n"))

    def presence(self, tree: str, original: Commit) -> Presence:
        def by_merge() -> list[str]:
            return [presence_in(tree, try_pick(self._picker, tree, original))]

        return Presence(self.cached(("presence", tree, original.sha), by_merge)[0])

    def unsettled_paths(self, tree: str, first: Commit, last: Commit) -> tuple[set[str], set[str]] | None:
        """Picks a run of upstream's commits as one. Gives the files that this changes, and those that conflict."""
        if not first.parents:
            return None
        start = first.parents[0]
        whole_run = replace(last, sha=self._repo.scratch_commit(last.tree, start), parents=(start,))
        merge = try_pick(self._picker, tree, whole_run)
        if merge is None:
            return None
        conflicted = {conflict.path for conflict in merge.conflicts}
        return {change.path for change in self._repo.changes(tree, merge.tree)} - conflicted, conflicted

    def _in_the_way(self, tree: str, original: Commit) -> set[tuple[str, bytes]]:
        """The tree's side of each conflict of the pick."""
        merge = try_pick(self._picker, tree, original)
        if merge is None:
            return set()
        return {
            (conflict.path, side)
            for conflict in merge.conflicts
            for side in _OUR_SIDE.findall(self._read(merge.tree, conflict.path)) or [self._read(tree, conflict.path)]
        }

    def _lines_in(self, commit: Commit, names: Mapping[str, str]) -> Lines:
        lines = Lines()
        for shown, path in names.items():
            if (commit.sha, path) not in self._lines:
                before = self._read(commit.parents[0], path) if commit.parents else b""
                self._lines[commit.sha, path] = line_changes(before, self._read(commit.sha, path))
            for line, count in self._lines[commit.sha, path].items():
                lines[shown, line] = count
        return lines

    def _read(self, revision: str, path: str) -> bytes:
        """Empty where there is no such file, or the clone lacks it."""
        if "\n" in path:  # git reads one question from each line.
            return b""
        try:
            return self._repo.read(f"{revision}:{path}") or b""
        except GitError:
            return b""
