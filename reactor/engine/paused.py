"""A run that waits for a person, as it is stored in the clone."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from msgspec import Struct, field

from reactor import __version__
from reactor.engine.paused_v1 import PausedV1
from reactor.engine.run import Run
from reactor.engine.waiting import Dependencies
from reactor.errors import ReactorError, UsageError
from reactor.git.repo import EMPTY_TREE, Repo
from reactor.git.worktree import ConflictWorktree
from reactor.model import Blob, TreeId
from reactor.plan.plan import branch_name
from reactor.plan.series import Pick
from reactor.storage import digest, from_json, load_cached, locked, save
from reactor.workspace import WorkspaceOptions

FORMAT_VERSION = 2


class Paused(Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION
    place: WorkspaceOptions
    run: Run
    # The pick that the worktree shows, with the tree and the conflicts as they were put there.
    shown: Pick
    # While the worktree is being switched to that pick: what it held before.
    switching_from: TreeId | None = None


class SeriesCache(Struct, frozen=True):
    """What keeps `continue` quick in a long series. It may be deleted at any time."""

    picks: dict[str, tuple[Pick, ...]] = field(default_factory=dict)
    dependencies: Dependencies = field(default_factory=dict)
    reactor: str = __version__


class PausedRun:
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
    def of_branch(cls, repo: Repo, branch: str) -> "PausedRun":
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

    def load(self) -> Paused | PausedV1:
        try:
            text = self._state.read_bytes()
            version = json.loads(text).get("version")
            if version not in (1, FORMAT_VERSION):
                raise ValueError(f"it has format version {version}, which needs a newer Reactor")
            return from_json(text, PausedV1) if version == 1 else from_json(text, Paused)
        except (OSError, ValueError, AttributeError) as error:
            remedy = f"Your edits are in {self.folder}; `reactor abort` discards them."
            raise UsageError("paused-state", f"{self._state} cannot be read: {error}.", remedy=remedy) from error

    def store(self, paused: Paused) -> None:
        self._keep_objects(paused)
        save(self._state, paused)

    def load_cache(self) -> SeriesCache:
        cache = load_cached(self._cache, SeriesCache)
        if cache is None or cache.reactor != __version__:
            return SeriesCache()
        # `git gc` may have pruned their trees.
        picks = {key: picks for key, picks in cache.picks.items() if all(map(self._has_trees, picks))}
        return SeriesCache(picks, cache.dependencies)

    def store_cache(self, cache: SeriesCache) -> None:
        save(self._cache, cache)

    def discard(self) -> None:
        self.worktree.remove()
        for path in (self._state, self._cache, self.brief, *self._state.parent.glob(f"{self._state.name}.*.tmp")):
            path.unlink(missing_ok=True)
        self._repo.git("update-ref", "-d", self._ref)

    def is_for(self, target: str) -> bool:
        """The name's digest tells `main` from `main-next`."""
        rest = self.name.removeprefix(f"{_as_file_name(target)}-").rpartition("-")[0]
        return PausedRun.of_branch(self._repo, branch_name(target, rest)).name == self.name

    def holds(self, pr: int) -> bool:
        if re.search(rf"-pr-{pr}(-[0-9a-f]{{6}})?-[0-9a-f]{{4}}$", self.name):
            return True
        if "-pr-" in self.name[-30:]:
            return False
        paused = self.load()
        return any(step.pr == pr for step in (paused.run.plan.steps if isinstance(paused, Paused) else paused.changes))

    def _has_trees(self, pick: Pick) -> bool:
        return self._repo.has(pick.tree) and (pick.raw is None or self._repo.has(pick.raw.tree))

    def _keep_objects(self, paused: Paused) -> None:
        """A series takes days, and git prunes what no ref reaches."""
        run, shown = paused.run, paused.shown
        records = [*(record for records in run.answers.values() for record in records), *run.fixups.values()]
        blobs: list[Blob | None] = [blob for record in records for blob in record.was.values()]
        blobs += [resolution.blob for record in records for resolution in record.answer.resolutions]
        files = {blob.oid: Blob("100644", blob.oid) for blob in blobs if blob and blob.mode != "160000"}
        trees: list[str] = [self._repo.edit_tree(EMPTY_TREE, files), shown.before, shown.tree]
        trees += filter(None, (shown.raw.tree if shown.raw else None, paused.switching_from))
        commit = run.plan.base
        for tree in trees:
            commit = self._repo.scratch_commit(tree, commit)
        (self._repo.git_dir / f"{self._ref}.lock").unlink(missing_ok=True)  # Left by a killed run.
        self._repo.git("update-ref", self._ref, commit)


def find_paused(repo: Repo, pr: int | None, target: str | None) -> PausedRun | None:
    """The run whose worktree the caller is in, or the only one that fits."""
    paths = (repo.state_dir / "resolve").glob("*")
    names = sorted({path.name.removesuffix(".json") for path in paths if path.suffix != ".tmp"})
    runs = [PausedRun(repo, name) for name in names]
    runs = [run for run in runs if (target is None or run.is_for(target)) and (pr is None or run.holds(pr))]
    if here := [run for run in runs if run.folder == repo.work_tree]:
        return here[0]
    if len(runs) > 1:
        listed = ", ".join(run.name.rpartition("-")[0] for run in runs)
        remedy = "Choose with --pr and --target, or run this in its worktree."
        raise UsageError("several-paused", f"Several resolutions are under way ({listed}).", remedy=remedy)
    return runs[0] if runs else None


def _as_file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text)
