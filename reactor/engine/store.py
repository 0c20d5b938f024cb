"""The files of the runs that wait for a person in one clone."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from msgspec import Struct, ValidationError, convert
from msgspec.structs import replace

from reactor import __version__
from reactor.engine.inputs import records_in
from reactor.engine.migrations import Document, migrated, request_in
from reactor.engine.series import PickCache
from reactor.engine.stored import FORMAT_VERSION, Paused, StoredRequest, from_stored, to_stored
from reactor.errors import ReactorError, UsageError
from reactor.git.repo import EMPTY_TREE, Repo
from reactor.git.worktree import ConflictWorktree
from reactor.model import Blob, Branch
from reactor.plan.request import Request
from reactor.plan.series import Pick
from reactor.pulls.read import branch_name
from reactor.storage import digest, load_cached, locked, save
from reactor.workspace import Workspace, WorkspaceOptions


class _CachedPicks(Struct, frozen=True):
    """What keeps `continue` quick in a long series. It may be deleted at any time."""

    picks: PickCache
    reactor: str
    version: int


class PauseFiles:
    """The files of one paused run. They are found by name, so that a damaged one can be given up too."""

    def __init__(self, repo: Repo, name: str) -> None:
        self._repo = repo
        self.name = name
        self.folder = repo.state_dir / "resolve" / name
        self.worktree = ConflictWorktree(repo, self.folder)
        self.brief = repo.state_dir / "briefs" / f"{name}.md"
        self._state = self.folder.with_name(f"{name}.json")
        self._cache = repo.state_dir / "picks" / f"{name}.json"
        self._ref = f"refs/reactor/paused/{digest(name)}"

    @classmethod
    def of_branch(cls, repo: Repo, branch: Branch) -> "PauseFiles":
        return cls(repo, f"{_as_file_name(branch.removeprefix('reactor/'))}-{digest(branch)[:4]}")

    @property
    def exists(self) -> bool:
        return self._state.exists()

    @contextmanager
    def lock(self, *, wait: bool) -> Iterator[None]:
        def refuse() -> NoReturn:
            cause = f"Another Reactor command is at work on {self.name}."
            raise ReactorError("busy", cause, remedy="Wait for it to end, or interrupt it, then run this again.")

        with locked(self._repo.state_dir / "locks" / self.name, (lambda: None) if wait else refuse):
            yield

    def place(self) -> WorkspaceOptions:
        """Where the run works. In a clone that was copied or moved since, that is this clone."""
        with self._reading() as document:
            place = convert(document["place"], WorkspaceOptions)
        was, git_dir = Path(place.repo), self._repo.git_dir
        with suppress(UsageError):
            if Repo(was).git_dir == git_dir:
                return place
        now = git_dir.parent if git_dir.name == ".git" else git_dir

        def moved(path: str | None) -> str | None:
            return str(now / Path(path).relative_to(was)) if path and Path(path).is_relative_to(was) else path

        return replace(place, repo=str(now), config=moved(place.config), upstream=moved(place.upstream))

    def request(self) -> StoredRequest:
        with self._reading() as document:
            return request_in(document)

    def load(self, workspace: Workspace) -> Paused:
        with self._reading() as document:
            stored = migrated(document, workspace)
        self.worktree.attach()
        return from_stored(stored, self._repo)

    def store(self, paused: Paused) -> None:
        self._keep_objects(paused)
        save(self._state, to_stored(paused))

    def load_picks(self) -> PickCache:
        cache = load_cached(self._cache, _CachedPicks)
        if cache is None or (cache.reactor, cache.version) != (__version__, FORMAT_VERSION):
            return {}
        # `git gc` may have pruned their trees.
        return {key: picks for key, picks in cache.picks.items() if all(map(self._has_trees, picks))}

    def store_picks(self, picks: PickCache) -> None:
        save(self._cache, _CachedPicks(picks, __version__, FORMAT_VERSION))

    def new_keeping_place(self) -> Path:
        """An empty folder for a person's files that were not published. Reactor never deletes it."""
        parent = self._repo.state_dir / "kept"
        parent.mkdir(exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=f"{self.name}-", dir=parent))

    def discard(self) -> None:
        self.worktree.remove()
        for path in (self._state, self._cache, self.brief, *self._state.parent.glob(f"{self._state.name}.*.tmp")):
            path.unlink(missing_ok=True)
        self._repo.git("update-ref", "-d", self._ref)

    def is_for(self, target: str) -> bool:
        """Whether the run is for this target, by its name alone. The digest in that tells `main` from `main-next`."""
        rest = self.name.removeprefix(f"{_as_file_name(target)}-").rpartition("-")[0]
        return PauseFiles.of_branch(self._repo, branch_name(Branch(target), rest)).name == self.name

    def holds(self, pr: int) -> bool:
        if single := re.search(r"-pr-(\d+)(-[0-9a-f]{6})?-[0-9a-f]{4}$", self.name):
            return int(single[1]) == pr
        return any(change.pr == pr for change in self.request().changes)

    @contextmanager
    def _reading(self) -> Iterator[Document]:
        try:
            document = json.loads(self._state.read_bytes())
            if document["version"] not in range(1, FORMAT_VERSION + 1):
                raise ValueError(f"it has format version {document['version']}, which needs a newer Reactor")
            yield document
        except (OSError, ValueError, LookupError, TypeError, ValidationError) as error:
            remedy = f"Your edits are in {self.folder}; `reactor abort` discards them."
            raise UsageError("paused-state", f"{self._state} cannot be read: {error}.", remedy=remedy) from error

    def _has_trees(self, pick: Pick) -> bool:
        return self._repo.has(pick.tree) and (pick.raw is None or self._repo.has(pick.raw.tree))

    def _keep_objects(self, paused: Paused) -> None:
        """A series takes days, and git prunes what no ref reaches."""
        shown, records = paused.shown, list(records_in(paused.inputs))
        blobs = [blob for record in records for blob in record.was.values()]
        blobs += [resolution.blob for record in records for resolution in record.answer.resolutions]
        blobs += [blob for conflict in shown.conflicts for blob in (conflict.base, conflict.ours, conflict.theirs)]
        files = {str(blob.oid): Blob("100644", blob.oid) for blob in blobs if blob and not blob.is_submodule}
        commit = max((shown.commit, *paused.request.commits), key=lambda each: each.committed).sha
        for tree in filter(
            None, (self._repo.edit_tree(EMPTY_TREE, files), shown.before, shown.tree, paused.switching_from)
        ):
            commit = self._repo.scratch_commit(tree, commit)
        (self._repo.git_dir / f"{self._ref}.lock").unlink(missing_ok=True)  # Left by a killed run.
        self._repo.git("update-ref", self._ref, commit)


def open_clone(path: Path) -> tuple[Repo, str | None]:
    """The clone that a folder belongs to, and the name of the paused run whose worktree the folder is in.

    A worktree goes by where it lies, since git's own link may still lead to the clone that this one was copied from.
    """
    for folder in (path.resolve(), *path.resolve().parents):
        if folder.parent.parts[-2:] == ("reactor", "resolve") and (folder.parents[2] / "objects").is_dir():
            return Repo(folder.parents[2]), folder.name
    return Repo(path), None


def all_paused(repo: Repo) -> list[PauseFiles]:
    paths = (repo.state_dir / "resolve").glob("*")
    names = sorted({path.name.removesuffix(".json") for path in paths if path.suffix != ".tmp"})
    return [PauseFiles(repo, name) for name in names]


def find_paused(repo: Repo, here: str | None, pr: int | None, target: str | None) -> PauseFiles | None:
    """The run whose worktree the caller is in, or the only one that fits."""
    runs = [run for run in all_paused(repo) if (target is None or run.is_for(target)) and (pr is None or run.holds(pr))]
    runs = [run for run in runs if run.name == here] or runs
    if len(runs) > 1:
        listed = ", ".join(run.name.rpartition("-")[0] for run in runs)
        remedy = "Choose with --pr and --target, or run this in its worktree."
        raise UsageError("several-paused", f"Several resolutions are under way ({listed}).", remedy=remedy)
    return runs[0] if runs else None


def paused_like(repo: Repo, request: Request) -> PauseFiles | None:
    """A paused run for the same work, which may go by another name since its first picks have landed."""
    shas = {commit.sha for commit in request.commits}
    for files in all_paused(repo):
        with suppress(UsageError):  # A damaged one stands in the way of no other.
            other = files.request()
            overlaps = request.merge or not shas.isdisjoint(sha for each in other.changes for sha in each.commits)
            if overlaps and (other.target, other.policy, other.source) == (
                request.target,
                request.policy,
                request.source,
            ):
                return files
    return None


def _as_file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text)
