"""A target's worktree, which each run finds in a known state: a tree, and at most a build that was kept."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reactor.gate.builds import KeptBuild, changed_since_read, doubt_about
from reactor.gate.outputs import Stamps, list_under, mirror
from reactor.gate.python_env import added_packages
from reactor.gate.reads import was_read
from reactor.git.checkout import Checkout
from reactor.git.repo import Repo
from reactor.model import Blob, Progress, TreeId
from reactor.storage import is_reached_without_links, load_cached, save

_TREE = "work/tree"
# Downloads, and caches that are looked up by content. They cannot make a broken tree pass.
_SHARED_CACHES = frozenset(
    f"work/home/{path}"
    for path in (
        *(".cache/sccache", ".cache/go-build", ".cache/pip", ".cache/uv", ".cache/yarn"),
        *(".triton/llvm", ".triton/nvidia", ".triton/json", ".triton/pybind11", ".cache/huggingface"),
        *(".cargo/registry", ".cargo/git", ".rustup", ".npm", ".m2/repository", ".gradle", "go/pkg"),
    )
)
_TOOL_CACHES = frozenset(("__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", ".hypothesis", ".coverage"))


class Slot(StrEnum):
    """The two builds that are kept."""

    BASE = "base"
    LATEST = "latest"


class _Start(Struct, frozen=True):
    """A kept build that a tree could be built on from."""

    slot: Slot
    build: KeptBuild
    outputs: Stamps
    changed: frozenset[str]
    doubt: str | None


class Worktree:
    """The caller holds the folder's lock. Paths in listings are relative to that folder."""

    def __init__(
        self,
        repo: Repo,
        folder: Path,
        *,
        toolchain: str,
        keep: Sequence[str],
        has_build_step: bool,
        environment: Path | None,
        progress: Progress,
    ) -> None:
        """`environment` is a Python environment that the commands install into."""
        self._checkout = Checkout(repo, folder)
        self.path, self.work = self._checkout.folder, self._checkout.work
        self._repo = repo
        self._folder = folder
        self._toolchain = toolchain
        self._keep = keep
        self._has_build_step = has_build_step
        self._environment = environment
        self._progress = progress
        self._unfinished = folder / "builds/unfinished.json"
        #: The files of the tree that is checked out, and what is known of the outputs beside them.
        self.files: Mapping[str, Blob] = {}
        self.build = KeptBuild(tree=TreeId(""), toolchain=toolchain)
        #: Why a kept build was passed over, if one was.
        self.why_from_scratch: str | None = None
        self._keep_an_interrupted_build()

    def kept(self, slot: Slot) -> KeptBuild | None:
        build = load_cached(self._folder / f"builds/{slot}.json", KeptBuild)
        return build if build and build.toolchain == self._toolchain and self._repo.has(build.tree) else None

    def has_outputs(self, slot: Slot) -> bool:
        build = self.kept(slot)
        return build is not None and bool(build.source_times)

    def is_in_doubt(self, slot: Slot, tree: TreeId) -> bool:
        start = self._start_from(slot, tree, self._repo.files(tree)) if self.has_outputs(slot) else None
        return start is not None and start.doubt is not None

    def reset(self, tree: TreeId, *, accepts_doubt: bool, from_scratch_because: str | None = None) -> None:
        """Leaves the tree and the nearest kept build. Whatever else was written is removed."""
        self._checkout.switch(tree, keep=("*",))
        self.files = self._repo.files(tree)
        starts = filter(None, (self._start_from(slot, tree, self.files) for slot in Slot))
        start = min(starts, key=lambda each: (each.doubt is not None, len(each.changed)), default=None)
        reason = from_scratch_because or self._why_not_from(start, accepts_doubt=accepts_doubt)
        if reason:
            self._progress(f"Building from scratch, because {reason}")
            start = None
        present = self._list(self._checkout.untracked(), with_outside=True)
        mirror(self._copy(start.slot if start else Slot.BASE), start.outputs if start else {}, self._folder, present)
        self.why_from_scratch = reason
        self.build = KeptBuild(tree=tree, toolchain=self._toolchain)
        if start:
            self.build = replace(self.build, inputs=start.build.inputs, doubt=start.doubt)
            self._restore_source_times(start)

    def touch(self, paths: Iterable[str]) -> None:
        """Has the next build make again what these files feed."""
        for path in paths:
            if path in self.files and self.files[path].is_regular:
                os.utime(self.path / path)

    def written_files(self) -> Stamps:
        """What the runs since the last reset may have meant for a later check."""
        listing = self._list(self._checkout.untracked(), with_outside=True)
        return {path: stamp for path, stamp in listing.items() if not _is_scratch(path) and path != "work/home"}

    def begin_build(self, line: str) -> None:
        """Should this process be killed, the next one finds the outputs so far."""
        save(self._unfinished, (self.build, line))

    def note_reads(self, line: str, read: Collection[str]) -> None:
        inputs = self.build.inputs.get(line, {}) | {path: self.files[path].oid for path in read}
        self.build = replace(self.build, inputs=self.build.inputs | {line: inputs})

    def has_read(self, line: str, path: str) -> bool:
        """Whether the outputs come from a command that read this very version of a file."""
        return self.build.inputs.get(line, {}).get(path) == self.files[path].oid

    def has_checked_out(self, submodule: str) -> bool:
        """Whether a command has put the commit that the tree names into a submodule's folder."""
        link = self.path / submodule / ".git"
        if not is_reached_without_links(self.path, f"{submodule}/.git") or not link.exists():
            return False
        git_dir = link if link.is_dir() else link.parent / _first_line(link).removeprefix("gitdir: ")
        return _first_line(git_dir / "HEAD") == self.files[submodule].oid

    def overlooked(self, line: str) -> list[str]:
        changed = changed_since_read(self.build.inputs.get(line, {}), self.files)
        return [path for path in changed if path in self.files]

    def keep_build(self, slot: Slot | None) -> None:
        """Keeps a copy of the outputs, for later runs to start from. With no slot, they are of no use."""
        if slot:
            record, outputs = self._folder / f"builds/{slot}.json", self._outputs()
            record.unlink(missing_ok=True)
            mirror(self._folder, outputs, self._copy(slot), self._list_copy(slot))
            save(record, replace(self.build, source_times=self._source_times() if outputs else {}))
        self._unfinished.unlink(missing_ok=True)

    def _keep_an_interrupted_build(self) -> None:
        build, line = load_cached(self._unfinished, tuple[KeptBuild, str]) or (None, "")
        if build and build.toolchain == self._toolchain and self._repo.has(build.tree):
            self.build, self.files = build, self._repo.files(build.tree)
            self.note_reads(line, [path for path in self.files if was_read(self.path / path)])
            self.keep_build(Slot.LATEST)
        self._unfinished.unlink(missing_ok=True)

    def _start_from(self, slot: Slot, tree: TreeId, files: Mapping[str, Blob]) -> _Start | None:
        build = self.kept(slot)
        if build is None or not build.source_times:
            return None
        # The copy also has the folders that lead to the outputs, and those are tracked.
        folders = {path.rpartition("/")[0] for path in build.source_times}
        tracked = {str(folder) for path in folders for folder in Path(_TREE, path, "file").parents}
        outputs = {path: stamp for path, stamp in self._list_copy(slot).items() if path not in tracked}
        changes = self._repo.changes(build.tree, tree)
        products = [path for path, stamp in outputs.items() if not stamp.is_folder]
        doubt = doubt_about(build, products, files, [change.path for change in changes if change.old is None])
        return _Start(slot, build, outputs, frozenset(change.path for change in changes), doubt)

    def _why_not_from(self, start: _Start | None, *, accepts_doubt: bool) -> str | None:
        if start is None:
            other = load_cached(self._folder / f"builds/{Slot.BASE}.json", KeptBuild)
            has_changed = other and other.source_times and other.toolchain != self._toolchain
            return "the build's command, its variables or a program on PATH has changed" if has_changed else None
        for path in sorted(start.changed & self.files.keys()):
            place = Path(_TREE, path)
            above = (start.outputs.get(str(parent)) for parent in place.parents)
            if str(place) in start.outputs or any(stamp and not stamp.is_folder for stamp in above):
                return f"{path} is where the build writes"
        return None if accepts_doubt else start.doubt

    def _outputs(self) -> Stamps:
        # Checks that build also test, so only tests.keep tells their build from what their tests wrote.
        is_all = self._has_build_step
        listing = self._list(self._checkout.untracked_matching(self._keep, or_ignored=is_all), with_outside=is_all)
        files = {path for path, stamp in listing.items() if not stamp.is_folder and self._is_product(path)}
        # A folder with no file below it is no build, though a test may come to lean on it.
        roots = set(map(_root_of, files))
        return {
            path: stamp
            for path, stamp in listing.items()
            if path in files or (stamp.is_folder and _root_of(path) in roots and not _is_scratch(path))
        }

    def _list(self, untracked: Iterable[str], *, with_outside: bool) -> Stamps:
        starts = [f"{_TREE}/{path}" for path in untracked]
        if with_outside:
            # Also what was written beside the tree, as by `cmake -B ../build`.
            starts += [f"work/{entry.name}" for entry in self.work.iterdir() if entry != self.path]
            if self._environment:
                starts += [str(path.relative_to(self._folder)) for path in added_packages(self._environment)]
        return list_under(self._folder, starts, skip=_SHARED_CACHES)

    def _copy(self, slot: Slot) -> Path:
        return self._folder / "builds" / slot

    def _list_copy(self, slot: Slot) -> Stamps:
        return list_under(self._copy(slot), (entry.name for entry in self._copy(slot).glob("*")))

    def _is_product(self, path: str) -> bool:
        """An old test report could be taken for the next run's own."""
        file = self._folder / path
        if path.endswith(".xml") and file.is_file():
            with file.open("rb") as start:
                if b"<testsuite" in start.read(2000):
                    return False
        return not _is_scratch(path)

    def _source_times(self) -> dict[str, int]:
        files = ((path, self.path / path) for path, blob in self.files.items() if blob.is_regular)
        return {path: file.stat().st_mtime_ns for path, file in files if file.exists()}

    def _restore_source_times(self, start: _Start) -> None:
        """A file that another tree changed meanwhile need not be built once more, and one that differs must be."""
        for path, modified_ns in start.build.source_times.items():
            file = self.path / path
            if path not in start.changed and file.lstat().st_mtime_ns != modified_ns:
                os.utime(file, ns=(modified_ns, modified_ns))
        self.touch(start.changed)


def _first_line(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open(errors="replace") as text:
        return text.readline(4096).strip()


def _root_of(path: str) -> str:
    return "/".join(path.split("/")[:3])


def _is_scratch(path: str) -> bool:
    return f"{path}/".startswith("work/home/tmp/") or not _TOOL_CACHES.isdisjoint(path.split("/"))
