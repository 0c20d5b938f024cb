"""Which file a hunk may land in: another path than upstream's needs a rename that history shows, or `paths.map`.

git pairs two files by their likeness alone, so it would put a fix for a file that the fork never had into another.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from posixpath import basename, dirname

from reactor.git.history import renames
from reactor.git.repo import Repo
from reactor.model import CommitId, FileChange, Merge, TreeId, TreeIsh

_MOST_NEIGHBOURS = 10


class Placement:
    """Holds the files that git has paired against the histories of one target commit and of upstream."""

    def __init__(self, repo: Repo, target: CommitId, fork_path: Callable[[str], str]) -> None:
        self._repo = repo
        self._target = target
        self._fork_path = fork_path
        self._names: dict[tuple[CommitId, str], set[str]] = {}

    def strays(self, tree: TreeId, merge: Merge, theirs: CommitId) -> list[str]:
        """The files that a merge writes to although upstream's side has no such file."""
        written = [change.path for change in self._repo.changes(tree, merge.tree) if change.new]
        paths = dict.fromkeys([*written, *(conflict.path for conflict in merge.conflicts)])
        return [path for path in paths if self._repo.file(theirs, path) is None]

    def unproven(self, strays: Iterable[str], tree: TreeId, before: CommitId, after: CommitId) -> list[str]:
        """Those of the strays that no rename leads to. `before` and `after` are upstream's own commits."""
        repo = self._repo
        absent = [each for each in repo.changes(before, after) if not repo.file(tree, self._fork_path(each.path))]
        removed = {self._fork_path(each.path) for each in repo.changes(before, after) if each.new is None}

        def is_proven(stray: str) -> bool:
            if repo.file(tree, stray):
                return self._are_related([stray], [change.path for change in absent if change.old], before)
            added = (change for change in absent if basename(change.path) == basename(stray))
            theirs = [path for change in added for path in self._neighbours(before, change)]
            ours = self._neighbours(tree, FileChange(stray, None, None), like=set(map(basename, theirs)))
            return self._are_related(ours, theirs, before)

        return [stray for stray in strays if stray not in removed and not is_proven(stray)]

    def _are_related(self, ours: Iterable[str], theirs: Iterable[str], upstream: CommitId) -> bool:
        """Whether one of the target's files and one of upstream's have had the same name."""
        names = {name for path in ours for name in self._former_names(self._target, path, since=upstream)}
        former = (self._former_names(upstream, path, since=self._target) for path in theirs)
        return any(not names.isdisjoint(map(self._fork_path, each)) for each in former)

    def _neighbours(self, tree: TreeIsh, added: FileChange, like: Collection[str] = ()) -> list[str]:
        """Some files of the nearest folder that was there before a file was added, first those named like these."""
        folder = dirname(added.path)
        while folder and self._repo.entry(tree, folder) is None:
            folder = dirname(folder)
        paths = self._repo.files(tree, folder) if folder else ()
        return sorted(paths, key=lambda path: basename(path) not in like)[:_MOST_NEIGHBOURS]

    def _former_names(self, commit: CommitId, path: str, *, since: CommitId) -> set[str]:
        """All names of a file since the two histories parted, its present one too."""
        if (commit, path) not in self._names:
            repo, names = self._repo, {path}
            writers = repo.log("--first-parent", commit, f"^{since}", paths=[path])
            adder = next((each for each in writers if each.parents and not repo.file(each.parents[0], path)), None)
            if adder and (old_name := renames(repo, repo.changes_of(adder)).get(path)):
                names |= self._former_names(adder.parents[0], old_name, since=since)
            self._names[commit, path] = names
        return self._names[commit, path]


def subtree_folder(repo: Repo, target: TreeIsh, upstream: TreeIsh) -> str | None:
    """The target's folder that holds upstream's project, if one is more like upstream's top folder than its own is."""
    theirs = {name: repo.entry(upstream, name) for name in repo.names_in(upstream, "")}
    if 3 * sum(repo.entry(target, name) == entry for name, entry in theirs.items()) > 2 * len(theirs):
        return None
    names: Counter[str] = Counter()
    equals: Counter[str] = Counter()
    for row in filter(None, repo.git("ls-tree", "-rtz", "--full-tree", repo.tree_of(target)).split("\0")):
        about, _, path = row.partition("\t")
        folder, _, name = path.rpartition("/")
        if entry := theirs.get(name):
            names[folder] += 1
            equals[folder] += about.endswith(entry.oid)
    best = max(["", *names], key=lambda folder: names[folder] + equals[folder])
    return best if best and 2 * names[best] > len(theirs) else None
