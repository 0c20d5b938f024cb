"""Hands the conflicts that are left to the fork's own tool, and checks what comes back."""

import tempfile
from pathlib import Path

from reactor.git.checkout import Checkout
from reactor.git.repo import Repo
from reactor.isolation.environment import inherited, own_home
from reactor.isolation.process import end_of, run_command
from reactor.model import Blob, Commit, Merge, Progress
from reactor.remotes.fork import Fork
from reactor.render.text import one_line, some
from reactor.resolve.resolution import Answer, Resolution, ResolvedBy, fingerprint, has_markers, sides
from reactor.settings.schema import Resolver


class CommandResolver:
    def __init__(self, fork: Fork, settings: Resolver, progress: Progress) -> None:
        self._fork = fork
        self._settings = settings
        self._progress = progress
        # Each set of conflicts is asked about once, since a tool may answer otherwise the next time.
        self.settlements: dict[str, Answer] = {}

    def __call__(self, commit: Commit, merge: Merge) -> Answer:
        command = self._settings.command
        if command is None:
            return Answer()
        key = fingerprint(commit, merge)
        if key not in self.settlements:
            self._progress(f"Running resolver.command on {commit.name}")
            with tempfile.TemporaryDirectory(prefix="reactor-resolver-", ignore_cleanup_errors=True) as folder:
                self.settlements[key] = self._run(command, commit, merge, Path(folder))
        return self.settlements[key]

    def _run(self, command: str, commit: Commit, merge: Merge, folder: Path) -> Answer:
        repo, settings = self._fork.repo, self._settings
        self._fork.complete(merge.tree)
        checkout = Checkout(repo, folder / "tree")
        checkout.switch(merge.tree)
        checkout.mark_unmerged(merge.conflicts)
        variables = {
            **inherited(settings.pass_env),
            **own_home(folder / "home"),
            "REACTOR_CONFLICTS": "\n".join(conflict.path for conflict in merge.conflicts),
            "REACTOR_COMMIT": commit.sha,
        }
        status = run_command(command, checkout.folder, variables, folder / "log", settings.timeout)
        if status != 0:
            ending = "timed out" if status is None else f"ended with exit status {status}"
            return Answer(complaint=f"resolver.command {ending}: {one_line(end_of(folder / 'log', 300))}")
        edits = {change.path: change.new for change in repo.changes(merge.tree, checkout.snapshot(merge.tree))}
        # Without markers, only `git add` shows that leaving a file as it is was a choice.
        staged = {conflict.path for conflict in merge.conflicts} - checkout.unmerged()
        return checked_settlement(repo, merge, {**(repo.files(merge.tree, *staged) if staged else {}), **edits})


def checked_settlement(repo: Repo, merge: Merge, edits: dict[str, Blob | None]) -> Answer:
    """Takes a tool's edits only if they keep to the conflicted files, and only those without markers."""
    conflicts = {conflict.path: conflict for conflict in merge.conflicts}
    if strays := [path for path in edits if path not in conflicts]:
        complaint = f"resolver.command changed files that had no conflict ({some(strays)}), so its result was not used."
        return Answer(complaint=complaint)
    marked = [path for path, blob in edits.items() if has_markers(repo, blob, sides(conflicts[path]))]
    resolutions = tuple(
        Resolution(
            path,
            blob,
            ResolvedBy.COMMAND,
            "Resolved by the fork's resolver.command.",
            f"{conflicts[path].kind.capitalize()}.",
        )
        for path, blob in edits.items()
        if path not in marked
    )
    return Answer(resolutions, f"resolver.command left conflict markers in {some(marked)}." if marked else None)
