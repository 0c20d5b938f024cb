"""A resolution by hand that is under way, as it is stored in the clone."""

import json
import re
from pathlib import Path

from msgspec import Struct, field

from reactor.backport.request import Options
from reactor.errors import UsageError
from reactor.git.repo import Repo
from reactor.git.worktree import ConflictWorktree
from reactor.resolve.resolution import Answer
from reactor.storage import digest, from_json, save
from reactor.workspace import WorkspaceOptions

FORMAT_VERSION = 1


class PausedChange(Struct, frozen=True):
    commits: tuple[str, ...]
    pr: int | None
    prerequisite: bool
    labels: tuple[str, ...]
    title: str | None


class Paused(Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION
    place: WorkspaceOptions
    target: str
    base: str
    branch: str
    source: str | None
    changes: tuple[PausedChange, ...]
    present: dict[str, str]
    options: Options
    # The conflicts that were resolved before the one that the worktree shows.
    settlements: dict[str, Answer] = field(default_factory=dict)
    # What an earlier `continue` published before the gate turned out red.
    published: str | None = None


def worktree_folder(repo: Repo, branch: str) -> Path:
    name = re.sub(r"[^\w.-]+", "-", branch.removeprefix("reactor/"))
    return repo.state_dir / "resolve" / f"{name}-{digest(branch)[:4]}"


def state_file(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.json")


def store(repo: Repo, paused: Paused) -> None:
    save(state_file(worktree_folder(repo, paused.branch)), paused)


def load(folder: Path) -> Paused:
    try:
        text = state_file(folder).read_text()
        if (version := json.loads(text).get("version")) != FORMAT_VERSION:
            raise ValueError(f"it has format version {version}, which needs a newer Reactor")
        return from_json(text, Paused)
    except (OSError, ValueError, AttributeError) as error:
        advice = f"Your edits are in {folder}; `reactor abort` discards them."
        raise UsageError("paused-state", f"{state_file(folder)} cannot be read: {error}. {advice}") from error


def discard(repo: Repo, folder: Path) -> None:
    ConflictWorktree(repo, folder).remove()
    state_file(folder).unlink(missing_ok=True)


def find_paused(repo: Repo, pr: int | None, target: str | None) -> Path | None:
    """The worktree that the caller is in, or the only one that fits. Names suffice, so damaged state is found too."""
    home = repo.state_dir / "resolve"
    folders = sorted({home / path.name.removesuffix(".json") for path in home.glob("*") if path.suffix != ".tmp"})
    if repo.work_tree in folders and pr is None:
        return repo.work_tree

    def fits(folder: Path) -> bool:
        if target and not folder.name.startswith(worktree_folder(repo, target).name[:-4]):
            return False
        if pr is None or f"-pr-{pr}-" in folder.name:
            return True
        return "-bundle-" in folder.name and any(change.pr == pr for change in load(folder).changes)

    folders = list(filter(fits, folders))
    if len(folders) > 1:
        names = ", ".join(folder.name[:-5] for folder in folders)
        raise UsageError(
            "several-paused", f"Several resolutions are under way ({names}). Choose with --pr and --target."
        )
    return folders[0] if folders else None
