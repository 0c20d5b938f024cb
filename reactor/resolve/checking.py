"""Checks what a command, a model or a fixup hands back. None of it is trusted."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from reactor import limits
from reactor.git.repo import Repo
from reactor.git.runner import GitError, decode
from reactor.model import Blob, Conflict, TreeId
from reactor.pick.picker import Picker
from reactor.redaction import redact
from reactor.render.text import disarm, one_line, shorten, some, without_mentions
from reactor.resolve.resolution import Answer, Confidence, Resolution, ResolvedBy, Task, has_markers, sides
from reactor.settings.patterns import matcher
from reactor.settings.schema import ResolverSettings
from reactor.source.paths import may_serve_tests, without_invisible_characters

_FILE_MODES = ("100644", "100755")
_LINK_MODE = "120000"
_OBJECT_ID = re.compile("[0-9a-f]{40}")
_WORKFLOW_FOLDERS = (".github", ".gitea", ".forgejo")
_REASON_CHARACTERS = 500


class Permissions:
    """Which files a resolver may change for one task."""

    def __init__(self, repo: Repo, task: Task, patterns: Sequence[str]) -> None:
        self._conflicted = {conflict.path for conflict in task.merge.conflicts}
        self._repairable = {c.path for c in repo.changes(task.before, task.merge.tree)} if task.is_repair else set()
        self._matches = matcher(tuple(patterns))

    def refusal(self, path: str) -> str | None:
        """Describes the kind of file that this is if the resolver may not change it, and else gives None."""
        if not is_plain_path(path):
            return "paths that are not in the tree"
        if is_protected(path, had_conflict=path in self._conflicted):
            return "files that no resolver may change"
        if path in self._conflicted or path in self._repairable or self._matches(path):
            return None
        return "files that had no conflict and are not in resolver.may_edit"


def may_edit(settings: ResolverSettings, by: ResolvedBy) -> tuple[str, ...]:
    """Patterns for the files that a resolver may change beyond the conflicted ones."""
    if settings.may_edit is not None:
        return settings.may_edit
    return ("**",) if by == ResolvedBy.MODEL and settings.model else ()


def edits_a_test(paths: Iterable[str]) -> bool:
    return any(may_serve_tests(path) for path in paths)


def is_plain_path(path: str) -> bool:
    parts = re.split(r"[/\\]", path)
    return "\0" not in path and not any(part in ("", ".", "..") or _folded(part) in (".git", "git~1") for part in parts)


def is_protected(path: str, *, had_conflict: bool) -> bool:
    """Whether no tool may change the file. Reactor's settings and the workflows decide what runs beside a token."""
    top = _folded(re.split(r"[/\\]", path)[0])
    return top == ".reactor" or (top in _WORKFLOW_FOLDERS and not had_conflict)


def _folded(name: str) -> str:
    """Normalises a file's name as macOS and Windows do when they compare names."""
    return without_invisible_characters(name).partition(":")[0].casefold().rstrip(". ")


def checked_answer(picker: Picker, task: Task, answer: Answer, settings: ResolverSettings) -> Answer:
    """The part of an answer that may be used. One forbidden edit voids all of it; markers void only their file."""
    answer = with_safe_text(answer)
    if not answer.resolutions:
        return answer
    repo = picker.repo
    by = answer.resolutions[0].by
    who = "resolver.model" if by == ResolvedBy.MODEL else "resolver.command"
    if answer.confidence == Confidence.DECLINED:
        return replace(answer, resolutions=(), complaint=answer.complaint or f"{who} declined.")

    conflicts = {conflict.path: conflict for conflict in task.merge.conflicts}
    fault = (
        _false_author(answer.resolutions)
        or _forbidden_edit(Permissions(repo, task, may_edit(settings, by)), answer.resolutions)
        or unsound_edit(repo, task.merge.tree, answer.resolutions, conflicts)
    )
    if fault:
        return with_safe_text(replace(answer, resolutions=(), complaint=f"{who} {fault}, so its result was not used."))

    old_files = repo.files(task.merge.tree, *(resolution.path for resolution in answer.resolutions))
    usable, marked = [], []
    for resolution in answer.resolutions:
        conflict, old = conflicts.get(resolution.path), old_files.get(resolution.path)
        originals = sides(conflict) if conflict else (old,)
        resolution = _with_known_mode(resolution, originals)
        if has_markers(repo, resolution.blob, originals):
            marked.append(resolution.path)
        elif conflict or resolution.blob != old:
            usable.append(resolution)

    # Edits elsewhere serve the conflicts' resolution, and one half of them may need the other.
    resolves_nothing = bool(conflicts) and not any(resolution.path in conflicts for resolution in usable)
    if resolves_nothing or any(path not in conflicts for path in marked):
        usable = []
    complaint = answer.complaint
    if marked:
        complaint = f"{who} left conflict markers in {some(marked)}."
    elif resolves_nothing:
        complaint = complaint or f"{who} resolved none of the conflicts."
    return with_safe_text(replace(answer, resolutions=tuple(usable), complaint=complaint))


def with_safe_text(answer: Answer) -> Answer:
    """Makes an answer's words safe for commits and logs: one line each, with no secret, mention or closing keyword."""

    def safe(text: str, most: int = _REASON_CHARACTERS) -> str:
        return shorten(without_mentions(disarm(one_line(" ".join(redact(text).split())))), most)

    return replace(
        answer,
        resolutions=tuple(
            replace(each, action=safe(each.action), reason=safe(each.reason)) for each in answer.resolutions
        ),
        complaint=answer.complaint and safe(answer.complaint, limits.NOTE_CHARACTERS),
        usage=answer.usage and safe(answer.usage),
        doubt=answer.doubt and safe(answer.doubt),
    )


def _false_author(resolutions: Sequence[Resolution]) -> str | None:
    """Complains of edits that claim to be a person's or a fixup's, since those could open ready or auto-merge."""
    authors = {resolution.by for resolution in resolutions}
    return None if authors in ({ResolvedBy.COMMAND}, {ResolvedBy.MODEL}) else "gave its edits as someone else's"


def _forbidden_edit(permissions: Permissions, resolutions: Sequence[Resolution]) -> str | None:
    refused: dict[str, list[str]] = {}
    for resolution in resolutions:
        if refusal := permissions.refusal(resolution.path):
            refused.setdefault(refusal, []).append(resolution.path)
    kinds = [f"{kind} ({some(paths)})" for kind, paths in refused.items()]
    return f"changed {' and '.join(kinds)}" if kinds else None


def unsound_edit(
    repo: Repo, tree: TreeId, resolutions: Collection[Resolution], conflicts: Mapping[str, Conflict]
) -> str | None:
    """Says what is wrong, unless the edits are plain files that change the tree at their own paths only."""
    edits = {resolution.path: resolution.blob for resolution in resolutions}
    if len(edits) != len(resolutions):
        return "gave two results for one file"
    if odd := [path for path in edits if not is_plain_path(path)]:
        return f"changed paths that are not in the tree ({some(odd)})"
    blobs = {path: blob for path, blob in edits.items() if blob}
    if absent := _absent_files(repo, blobs):
        return f"gave no content for {some(absent)}"
    if odd := [path for path, blob in blobs.items() if not _is_allowed_kind(repo, path, blob, conflicts.get(path))]:
        return f"wrote a link or a submodule ({some(odd)})"
    if not edits:
        return None
    try:
        edited = repo.edit_tree(tree, edits)
    except GitError:
        return f"wrote files that git refuses ({some(edits)})"
    if displaced := [change.path for change in repo.changes(tree, edited) if change.path not in edits]:
        return f"put a file in the place of a folder, or the reverse ({some(displaced)})"
    written = repo.files(edited, *edits)
    if lost := [path for path, blob in edits.items() if written.get(path) != blob]:
        return f"wrote files that git refuses ({some(lost)})"
    return None


def _absent_files(repo: Repo, blobs: Mapping[str, Blob]) -> list[str]:
    if malformed := [path for path, blob in blobs.items() if not _OBJECT_ID.fullmatch(blob.oid)]:
        return malformed
    files = {path: blob for path, blob in blobs.items() if not blob.is_submodule}
    wanted = "".join(f"{blob.oid}\n" for blob in files.values()).encode()
    kinds = repo.git("cat-file", "--batch-check=%(objecttype)", stdin=wanted).split("\n")
    return [path for path, kind in zip(files, kinds, strict=False) if kind != "blob"]


def _is_allowed_kind(repo: Repo, path: str, blob: Blob, conflict: Conflict | None) -> bool:
    """Whether the blob is a regular file, or a link or submodule that answers a conflict over one."""
    if blob.mode in _FILE_MODES:
        return True
    originals = [side for side in sides(conflict) if side] if conflict else []
    if blob in originals:
        return True
    if blob.mode not in (side.mode for side in originals):
        return False
    if blob.mode == _LINK_MODE:
        target = posixpath.join(posixpath.dirname(path), decode(repo.content(blob)))
        return is_plain_path(posixpath.normpath(target))
    return True


def _with_known_mode(resolution: Resolution, originals: Iterable[Blob | None]) -> Resolution:
    """Gives a file the mode that it had, which tools lose when they write it anew."""
    modes = [original.mode for original in originals if original and original.is_regular]
    blob = resolution.blob
    if blob and blob.is_regular and modes and blob.mode not in modes:
        return replace(resolution, blob=Blob(modes[0], blob.oid))
    return resolution
