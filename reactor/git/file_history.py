"""What each commit on a line of first parents did to a file, and which of them last wrote given lines."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

from msgspec import Struct

from reactor.git.diffs import Hunk, Lines
from reactor.git.history import files_in_raw_row, renames
from reactor.git.repo import Repo
from reactor.model import Blob, CommitId

# A commit, its first parent, and git's raw row for each of its paths.
_Logged = tuple[CommitId, str, dict[str, str]]


class Version(Struct, frozen=True):
    """One commit's change to one file."""

    sha: CommitId
    old: Blob | None
    new: Blob | None


class Blame(Struct, frozen=True):
    writers: set[CommitId]
    # Whether some of the lines were written before the commits that were looked at.
    has_older_lines: bool


class _Index:
    """One line of first parents, with git's raw row for each path of each commit."""

    def __init__(self) -> None:
        self.positions: dict[CommitId, int] = {}
        self._rows: dict[str, list[tuple[CommitId, str]]] = defaultdict(list)

    def extend(self, newest_first: Sequence[_Logged]) -> None:
        for sha, _, files in reversed(newest_first):
            self.positions[sha] = len(self.positions)
            for path, about in files.items():
                self._rows[path].append((sha, about))

    def rows(self, tip: CommitId, path: str) -> list[tuple[CommitId, str]]:
        """The commits up to `tip` that change the path, newest first, each with its raw row."""
        last = self.positions[tip]
        return [row for row in reversed(self._rows.get(path, ())) if self.positions[row[0]] <= last]


class FileHistory:
    """Answers questions about the commits after `bound`, from one `git log` of them."""

    def __init__(self, repo: Repo, bound: CommitId) -> None:
        self._repo = repo
        self._bound = bound
        # One index for each line of first parents. There are several only if upstream has merge commits.
        self._indexes: list[_Index] = []
        self._reached_by_bound = {bound}
        self._renames: dict[str, dict[str, str]] = {}

    def versions(self, tip: CommitId, path: str) -> list[Version]:
        """The commits up to `tip` that change the path, newest first."""
        index = self._index_with(tip)
        return [Version(sha, *files_in_raw_row(row)) for sha, row in index.rows(tip, path)] if index else []

    def touching(self, tip: CommitId, paths: Sequence[str]) -> list[CommitId]:
        """The commits up to `tip` that change any of the paths, newest first."""
        if not (index := self._index_with(tip)):
            return []
        shas = {sha for path in paths for sha, _ in index.rows(tip, path)}
        return sorted(shas, key=index.positions.__getitem__, reverse=True)

    def blame(
        self, tip: CommitId, path: str, spans: Iterable[Lines], among: Container[CommitId] | None = None
    ) -> Blame:
        """Finds the commits that last wrote these lines, as `git blame --first-parent` does.

        It is quicker over many questions, because it makes each diff only once.
        With `among`, it goes back no further than the oldest of those commits.
        """
        writers: set[CommitId] = set()
        lines = sorted({line for first, end in spans for line in range(first, end)})
        versions = iter(self._versions_back_to(among, tip, path) if lines else ())
        while lines and (version := next(versions, None)):
            old, new = version.old, version.new
            if old is None and (source := self._rename_sources(version.sha).get(path)):
                parent = self._repo.commit(version.sha).parents[0]
                path, old = source, self._repo.file(parent, source)
                versions = iter(self._versions_back_to(among, parent, path))
            earlier = []
            if old and new and old.is_regular and new.is_regular:
                earlier = _earlier_lines(lines, self._repo.blame_differ.hunks(old, new))
            if len(earlier) < len(lines):
                writers.add(version.sha)
            lines = earlier
        return Blame(writers, has_older_lines=bool(lines))

    def creator(self, tip: CommitId, path: str) -> CommitId | None:
        """The commit that added the file, unless it is older than the bound or came from a rename."""
        added = next((version.sha for version in self.versions(tip, path) if version.old is None), None)
        return added if added and path not in self._rename_sources(added) else None

    def _versions_back_to(self, among: Container[CommitId] | None, tip: CommitId, path: str) -> list[Version]:
        versions = list(self.versions(tip, path))
        # A renamed file has older versions under its old name, which may be in `among`.
        if among is not None and versions and not (versions[-1].old is None and self.creator(tip, path) is None):
            while versions and versions[-1].sha not in among:
                versions.pop()
        return versions

    def _rename_sources(self, sha: CommitId) -> dict[str, str]:
        if sha not in self._renames:
            self._renames[sha] = renames(self._repo, self._repo.changes_of(self._repo.commit(sha)))
        return self._renames[sha]

    def _index_with(self, tip: CommitId) -> _Index | None:
        if tip in self._reached_by_bound:
            return None
        for index in self._indexes:
            if tip in index.positions:
                return index
        if self._indexes:
            newest = next(reversed(self._indexes[-1].positions))
            commits = self._log(tip, f"^{self._bound}", f"^{newest}", "--")
            if commits and commits[-1][1] == newest:
                self._indexes[-1].extend(commits)
                return self._indexes[-1]
        if not (commits := self._log(tip, f"^{self._bound}", "--")):
            self._reached_by_bound.add(tip)
            return None
        self._indexes.append(_Index())
        self._indexes[-1].extend(commits)
        return self._indexes[-1]

    def _log(self, *selection: str) -> list[_Logged]:
        layout = ("--raw", "-z", "--root", "--no-renames", "--no-abbrev", "--no-relative", "--format=%H %P")
        arguments = ("log", "--first-parent", "--diff-merges=first-parent", *layout, *selection)
        output = self._repo.git(*arguments, environment={"GIT_FLUSH": "0"})
        commits: list[_Logged] = []
        fields = iter(output.split("\0"))
        for field in fields:
            about = field.lstrip("\n")
            if about.startswith(":"):
                commits[-1][2][next(fields)] = about
            elif about:
                commits.append((CommitId(about[:40]), about[41:81], {}))
        return commits


def _earlier_lines(lines: Sequence[int], hunks: Sequence[Hunk]) -> list[int]:
    """Where these lines of the new file stood in the old one, leaving out those that the hunks wrote."""
    starts = [new[0] for _, new in hunks]
    earlier = []
    for line in lines:
        above = bisect_right(starts, line) - 1
        (_, old_end), (_, new_end) = hunks[above] if above >= 0 else ((0, 0), (0, 0))
        if line >= new_end:
            earlier.append(line - new_end + old_end)
    return earlier
