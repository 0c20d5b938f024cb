"""Hands a pick to the fork's own tool, in a checkout of its own."""

import re
import tempfile
from pathlib import Path

import msgspec

from reactor.git.checkout import Checkout
from reactor.git.repo import Repo
from reactor.git.runner import GitError, encode
from reactor.isolation.environment import inherited
from reactor.isolation.process import end_of, ending_of, run_command
from reactor.isolation.sandbox import NO_SANDBOX, Sandbox, is_missing
from reactor.model import Blob, Merge, Progress
from reactor.pick.picker import Picker
from reactor.redaction import SHORTEST_SECRET, redact
from reactor.remotes.fork import Fork
from reactor.render.text import some
from reactor.resolve.brief import write_brief
from reactor.resolve.checking import checked_answer, may_edit
from reactor.resolve.resolution import Answer, Confidence, Resolution, ResolvedBy, Task
from reactor.settings.schema import ResolverSettings

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_REPORT_BYTES = 1 << 16
_SHOWN_OUTPUT = 300


class CommandReport(msgspec.Struct, frozen=True):
    """What the command may write to REACTOR_REPORT."""

    confidence: Confidence = Confidence.SURE
    reason: str | None = None


class CommandResolver:
    by = ResolvedBy.COMMAND

    def __init__(self, fork: Fork, settings: ResolverSettings, progress: Progress) -> None:
        self.rounds = settings.rounds or 1
        self._fork = fork
        self._settings = settings
        self._progress = progress

    def resolve(self, picker: Picker, task: Task) -> Answer:
        if is_missing():
            return Answer(complaint=f"resolver.command did not run: {NO_SANDBOX}.")
        again = f", round {task.round}" if task.round > 1 else ""
        self._progress(f"Running resolver.command on {task.commit.name}{again}")
        with tempfile.TemporaryDirectory(prefix="reactor-resolver-", ignore_cleanup_errors=True) as folder:
            answer = self._ask(picker, task, Path(folder))
        return checked_answer(picker, task, answer, self._settings)

    def _ask(self, picker: Picker, task: Task, folder: Path) -> Answer:
        settings, merge = self._settings, task.merge
        assert settings.command
        self._fork.complete(merge.tree)
        checkout = Checkout(picker.repo, folder)
        checkout.switch(merge.tree)
        checkout.mark_unmerged(merge.conflicts)
        (folder / "brief.md").write_bytes(
            encode(write_brief(picker, task, may_edit(settings, self.by), has_tools=False))
        )
        sandbox = Sandbox(clone=picker.repo, work=checkout.work, share=task.share, readable=[folder / "brief.md"])
        passed = inherited(settings.pass_env)
        keys = [value for name, value in passed.items() if _SECRET_NAME.search(name) and len(value) >= SHORTEST_SECRET]
        variables = {
            **passed,
            **sandbox.own_home(),
            "REACTOR_CONFLICTS": "\n".join(conflict.path for conflict in merge.conflicts),
            "REACTOR_COMMIT": task.commit.sha,
            "REACTOR_BRIEF": str(folder / "brief.md"),
            "REACTOR_ROUND": str(task.round),
            "REACTOR_REPORT": str(checkout.work / "report.json"),
        }
        try:
            status = run_command(
                settings.command, checkout.folder, variables, sandbox, folder / "log", settings.timeout
            )
        except OSError as error:
            return Answer(complaint=f"resolver.command did not run: {error}.")

        try:
            report = _read_report(checkout.work / "report.json")
        except (OSError, ValueError, msgspec.DecodeError) as error:
            if status == 0:
                return Answer(complaint=f"resolver.command wrote a REACTOR_REPORT that cannot be read: {error}.")
            report = CommandReport()
        reason = _masked(report.reason or "", keys)
        if report.confidence == Confidence.DECLINED:
            return Answer(
                complaint=f"resolver.command declined: {reason or 'no reason given'}", confidence=report.confidence
            )
        if status != 0:
            output = _masked(end_of(folder / "log"), keys)[-_SHOWN_OUTPUT:]
            return Answer(complaint=f"resolver.command {ending_of(status)}: {output}")

        try:
            edits = _edits(picker.repo, checkout, merge)
        except (GitError, OSError) as error:
            return Answer(complaint=f"resolver.command left a checkout that git cannot read: {error}")
        if leaks := _holding_a_key(picker.repo, edits, keys):
            return Answer(complaint=f"resolver.command wrote its key into {some(leaks)}, so its result was not used.")
        doubt = reason if reason and report.confidence == Confidence.UNSURE else None
        return Answer(_resolutions(task, edits, reason), confidence=report.confidence, doubt=doubt)


def _read_report(path: Path) -> CommandReport:
    if path.is_symlink() or not path.is_file():
        return CommandReport()
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(_REPORT_BYTES)
    return msgspec.json.decode(text, type=CommandReport) if text.strip() else CommandReport()


def _masked(text: str, keys: list[str]) -> str:
    for key in keys:
        text = text.replace(key, "***")
    return redact(text)


def _edits(repo: Repo, checkout: Checkout, merge: Merge) -> dict[str, Blob | None]:
    changes = repo.changes(merge.tree, checkout.snapshot(merge.tree))
    # Without markers, only `git add` shows that leaving a file as it is was a choice.
    staged = {conflict.path for conflict in merge.conflicts} - checkout.unmerged()
    edits: dict[str, Blob | None] = dict(repo.files(merge.tree, *staged)) if staged else {}
    return edits | {change.path: change.new for change in changes}


def _holding_a_key(repo: Repo, edits: dict[str, Blob | None], keys: list[str]) -> list[str]:
    files = {path: blob for path, blob in edits.items() if blob and blob.is_regular}
    return [path for path, blob in files.items() if any(encode(key) in repo.content(blob) for key in keys)]


def _resolutions(task: Task, edits: dict[str, Blob | None], reason: str) -> tuple[Resolution, ...]:
    kinds = {conflict.path: conflict.kind for conflict in task.merge.conflicts}
    resolutions = []
    for path, blob in edits.items():
        if path in kinds:
            action, usual_reason = "Resolved by the fork's resolver.command.", f"{kinds[path].capitalize()}."
        elif task.is_repair:
            action, usual_reason = "Repaired by the fork's resolver.command.", "The pick failed the gate."
        else:
            action, usual_reason = "Edited by the fork's resolver.command.", "It had no conflict."
        resolutions.append(Resolution(path, blob, ResolvedBy.COMMAND, action, reason or usual_reason))
    return tuple(resolutions)
