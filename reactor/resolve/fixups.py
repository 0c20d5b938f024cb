"""Runs the fork's formatters and generators on a pick, so that what they change goes into its commit."""

import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from reactor.git.checkout import Checkout
from reactor.git.repo import Repo
from reactor.git.runner import GitError, encode
from reactor.isolation.environment import inherited
from reactor.isolation.process import end_of, ending_of, run_command
from reactor.isolation.sandbox import NO_SANDBOX, Sandbox, is_missing
from reactor.model import FileChange, Progress, TreeId
from reactor.redaction import redact
from reactor.remotes.fork import Fork
from reactor.render.text import some
from reactor.resolve.checking import is_protected, unsound_edit, with_safe_text
from reactor.resolve.resolution import Answer, Resolution, ResolvedBy
from reactor.settings.patterns import matcher
from reactor.settings.schema import Fixup
from reactor.storage import cache_folder, digest, locked

# Linux allows one variable 128 KiB.
_BATCH_BYTES = 100_000
_SPLIT_AT_LINES_ONLY = "IFS='\n'; "
_SHOWN_OUTPUT = 300


def wanted_fixups(fixups: Iterable[Fixup], changed_paths: Iterable[str]) -> list[Fixup]:
    """The fixups that a pick with these changes would run."""
    paths = list(changed_paths)
    return [fixup for fixup in fixups if any(_concerns(fixup, path) for path in paths)]


def run_fixups(
    fork: Fork,
    fixups: Sequence[Fixup],
    before_tree: TreeId,
    picked_tree: TreeId,
    progress: Progress,
    share: Sequence[str] = (),
) -> Answer:
    """Runs the fixups in order, each on what the earlier ones made. The edits of one that fails are dropped."""
    repo = fork.repo
    if not fixups or not wanted_fixups(fixups, (change.path for change in repo.changes(before_tree, picked_tree))):
        return Answer()
    if is_missing():
        return Answer(complaint=f"The fixups did not run: {NO_SANDBOX}.")
    fork.complete(picked_tree)
    # One checkout is kept for the clone, so that a pick rewrites only the files that differ from the last one's.
    folder = cache_folder() / "fixups" / digest(str(repo.git_dir))
    tree = picked_tree
    names: dict[str, list[str]] = {}
    complaints = []
    with locked(folder / "lock"):
        checkout = Checkout(repo, folder)
        sandbox = Sandbox(clone=repo, work=checkout.work, share=share)
        for fixup in fixups:
            changes = [change for change in repo.changes(before_tree, tree) if _concerns(fixup, change.path)]
            if not changes:
                continue
            progress(f"Running the fixup {fixup.name}")
            checkout.switch(tree)
            if failure := _run(fixup, changes, checkout.folder, sandbox, folder / "log"):
                complaints.append(f"The fixup {fixup.name} {failure}")
                continue
            try:
                edits = repo.changes(tree, checkout.snapshot(tree))
            except (GitError, OSError) as error:
                complaints.append(f"The fixup {fixup.name} left a checkout that git cannot read: {error}")
                continue
            answer = Answer(tuple(_resolution(edit, [fixup.name]) for edit in edits))
            answer = checked_fixups(repo, tree, answer, who=f"The fixup {fixup.name}")
            if answer.complaint:
                complaints.append(answer.complaint)
            tree = repo.edit_tree(tree, {resolution.path: resolution.blob for resolution in answer.resolutions})
            for resolution in answer.resolutions:
                names.setdefault(resolution.path, []).append(fixup.name)
    edits = repo.changes(picked_tree, tree) if names else ()
    resolutions = tuple(_resolution(edit, names[edit.path]) for edit in edits)
    return with_safe_text(Answer(resolutions, " ".join(complaints) or None))


def checked_fixups(repo: Repo, picked_tree: TreeId, answer: Answer, *, who: str = "A fixup") -> Answer:
    """The fixups' edits that may be used. A formatter that also reaches protected files keeps its other edits."""
    protected = [each.path for each in answer.resolutions if is_protected(each.path, had_conflict=False)]
    allowed = tuple(each for each in answer.resolutions if not is_protected(each.path, had_conflict=False))
    complaints = [answer.complaint] if answer.complaint else []
    if protected:
        complaints.append(f"{who} changed {some(protected)}, which no fixup may. That edit was not used.")
    if any(resolution.by != ResolvedBy.FIXUP for resolution in allowed):
        fault: str | None = "gave its edits as someone else's"
    else:
        fault = unsound_edit(repo, picked_tree, allowed, conflicts={}) if allowed else None
    if fault:
        complaints.append(f"{who} {fault}, so its result was not used.")
        allowed = ()
    return with_safe_text(replace(answer, resolutions=allowed, complaint=" ".join(complaints) or None))


def _concerns(fixup: Fixup, path: str) -> bool:
    return not is_protected(path, had_conflict=False) and (not fixup.paths or matcher(fixup.paths)(path))


def _resolution(edit: FileChange, names: Sequence[str]) -> Resolution:
    action = f"Changed by the fixup{'s' if len(names) > 1 else ''} {', '.join(names)}."
    return Resolution(edit.path, edit.new, ResolvedBy.FIXUP, action, "The fork's settings run it after each pick.")


def _run(fixup: Fixup, changes: Sequence[FileChange], checkout: Path, sandbox: Sandbox, log: Path) -> str | None:
    """Runs one fixup, and says how it failed if it did."""
    # A formatter would fail on a deleted file, and would follow a link out of the tree.
    words = [_as_word(change.path, checkout) for change in changes if change.new and change.new.is_regular]
    if not words and "REACTOR_CHANGED" in fixup.run:
        return None  # With no file to format, most formatters take the whole tree.
    command = fixup.run
    if any(" " in word or "\t" in word for word in words):
        command = _SPLIT_AT_LINES_ONLY + command
    for batch in _batches(words):
        variables = {**inherited(()), **sandbox.own_home(), "REACTOR_CHANGED": "\n".join(batch)}
        try:
            status = run_command(command, checkout, variables, sandbox, log, fixup.timeout)
        except OSError as error:
            return f"did not run: {error}."
        if status != 0:
            return f"{ending_of(status)}, so its edits were not used: {redact(end_of(log))[-_SHOWN_OUTPUT:]}"
    return None


def _as_word(path: str, checkout: Path) -> str:
    """A spelling that the shell expands to this file's name, and that no tool takes for an option."""
    word = path
    if "\n" in path or _would_match_others(path, checkout):
        word = glob.escape(path).replace("\\", "\\\\").replace("\n", "[[:cntrl:]]")
    return f"./{word}" if word.startswith(("-", "+", "@")) else word


def _would_match_others(path: str, checkout: Path) -> bool:
    """Whether the shell, which reads the name as a pattern, would find any file but this one."""
    if not re.search(r"[*?\[]", path):
        return False
    # Python does not know these parts of the shell's patterns.
    if re.search(r"\\|\[[:^=.]", path):
        return True
    return any(match != path for match in glob.glob(path, root_dir=checkout))  # noqa: PTH207


def _batches(words: Sequence[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for word in words:
        if size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(word)
        size += len(encode(word)) + 1
    yield batch
