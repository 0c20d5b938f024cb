"""What each commit on a line of first parents did to a file, and which of them last wrote given lines."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from reactor.git.diffs import Hunk, Lines
from reactor.git.history import renames
from reactor.git.repo import NO_OBJECT, Repo
from reactor.model import Blob

# Listing every commit's files costs about three logs of one path, and few callers stop at the second.
_SINGLE_LOGS = 1


class Version(Struct, frozen=True):
    """One commit's change to one file."""

    sha: str
    old: Blob | None
    new: Blob | None


class Blame(Struct, frozen=True):
    writers: set[str]
    # Whether some of the lines were written before the bound.
    has_older_lines: bool


class FileHistory:
    """Covers the commits that `bound` does not reach. A few questions get a log each; more get one index."""

    def __init__(self, repo: Repo, bound: str) -> None:
        self._repo = repo
        self._bound = bound
        self._logged: dict[tuple[str, str], list[Version]] = {}
        # The indexed line of commits, each with its position from the oldest.
        self._positions: dict[str, int] = {}
        self._rows: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._renames: dict[str, dict[str, str]] = {}

    def versions(self, tip: str, path: str) -> list[Version]:
        """The commits up to `tip` that change the path, newest first."""
        if (tip, path) not in self._logged and len(self._logged) >= _SINGLE_LOGS:
            self._extend_index(tip)
        if tip in self._positions:
            last = self._positions[tip]
            rows = reversed(self._rows.get(path, ()))
            return [_version(sha, about) for sha, about in rows if self._positions[sha] <= last]
        if (tip, path) not in self._logged:
            commits = self._log(tip, f"^{self._bound}", "--", path)
            self._logged[tip, path] = [_version(sha, files[path]) for sha, _, files in commits if path in files]
        return self._logged[tip, path]

    def touching(self, tip: str, paths: Sequence[str]) -> list[str]:
        """The commits up to `tip` that change any of the paths, newest first."""
        if len(self._logged) + len(paths) > _SINGLE_LOGS:
            self._extend_index(tip)
        if tip in self._positions:
            last = self._positions[tip]
            shas = {sha for path in paths for sha, _ in self._rows.get(path, ()) if self._positions[sha] <= last}
            return sorted(shas, key=self._positions.__getitem__, reverse=True)
        if len(paths) == 1:
            return [version.sha for version in self.versions(tip, paths[0])]
        return self._repo.shas("--first-parent", tip, f"^{self._bound}", paths=paths)

    def blame(self, tip: str, path: str, spans: Iterable[Lines]) -> Blame:
        """As `git blame --first-parent`, but each diff is made once, however many questions pass through it."""
        writers = set()
        lines = sorted({line for first, end in spans for line in range(first, end)})
        versions = iter(self.versions(tip, path) if lines else ())
        while lines and (version := next(versions, None)):
            old, new = version.old, version.new
            if old is None and (source := self._rename_sources(version.sha).get(path)):
                parent = self._repo.commit(version.sha).parents[0]
                path, old = source, self._repo.file(parent, source)
                versions = iter(self.versions(parent, path))
            earlier = []
            if old and new and old.is_regular and new.is_regular:
                earlier = _earlier_lines(lines, self._repo.blame_differ.hunks(old, new))
            if len(earlier) < len(lines):
                writers.add(version.sha)
            lines = earlier
        return Blame(writers, has_older_lines=bool(lines))

    def creator(self, tip: str, path: str) -> str | None:
        """The commit that added the file, unless it is older than the bound or came from a rename."""
        added = next((version.sha for version in self.versions(tip, path) if version.old is None), None)
        return added if added and path not in self._rename_sources(added) else None

    def _rename_sources(self, sha: str) -> dict[str, str]:
        if sha not in self._renames:
            changes = self._repo.changes_of(self._repo.commit(sha))
            removed = {change.path: change.old for change in changes if change.new is None}
            added = {change.path: change.new for change in changes if change.old is None}
            self._renames[sha] = renames(self._repo, removed, added)
        return self._renames[sha]

    def _extend_index(self, tip: str) -> None:
        if tip in self._positions or tip == self._bound:
            return
        newest = next(reversed(self._positions), None)
        commits = self._log(tip, f"^{self._bound}", *([f"^{newest}"] if newest else []), "--")
        if not commits or (newest and commits[-1][1] != newest):
            return  # The tip is on a side branch, or behind the bound.
        for sha, _, files in reversed(commits):
            self._positions[sha] = len(self._positions)
            for path, about in files.items():
                self._rows[path].append((sha, about))

    def _log(self, *selection: str) -> list[tuple[str, str, dict[str, str]]]:
        """Each commit with its first parent, and git's raw row for each of its paths."""
        layout = ("--raw", "-z", "--root", "--no-renames", "--no-abbrev", "--no-relative", "--format=%H %P")
        arguments = ("log", "--first-parent", "--diff-merges=first-parent", *layout, *selection)
        output = self._repo.git(*arguments, environment={"GIT_FLUSH": "0"})
        commits: list[tuple[str, str, dict[str, str]]] = []
        fields = iter(output.split("\0"))
        for field in fields:
            about = field.lstrip("\n")
            if about.startswith(":"):
                commits[-1][2][next(fields)] = about
            elif about:
                commits.append((about[:40], about[41:81], {}))
        return commits


def _version(sha: str, about: str) -> Version:
    old_mode, new_mode, old, new, _ = about[1:].split()
    return Version(
        sha,
        old=None if old == NO_OBJECT else Blob(old_mode, old),
        new=None if new == NO_OBJECT else Blob(new_mode, new),
    )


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
