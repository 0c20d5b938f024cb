"""Which commits wrote the lines that a conflict, or a pick that changes nothing, is about."""

from bisect import bisect_left
from collections.abc import Container, Sequence, Set

from reactor.git.diffs import Hunk, Lines
from reactor.git.history import changed_paths, last_writers
from reactor.git.runner import GitError
from reactor.model import Commit, CommitId, Conflict, FileChange, TreeId
from reactor.pick.pairing import FileEdit, FilePatch, edit_of, matching_hunks, pair_files
from reactor.pick.picker import Picker


def upstream_changes(picker: Picker, commit: Commit, conflicts: Sequence[Conflict]) -> list[FileChange]:
    """The commit's own changes that caused these conflicts. The fork may have the files under other names."""
    paths = {conflict.path for conflict in conflicts}
    blobs = {blob for conflict in conflicts for blob in (conflict.base, conflict.theirs) if blob}
    changes = picker.repo.changes_of(commit)
    behind = [c for c in changes if picker.fork_path(c.path) in paths or c.old in blobs or c.new in blobs]
    return behind or list(changes)


def builds_on(
    picker: Picker, commit: Commit, conflicts: tuple[Conflict, ...], among: Container[CommitId] | None = None
) -> Set[CommitId]:
    """Upstream's commits, since the fork left it, that last wrote the lines around the conflicts.

    A caller that cares for some commits only saves time by giving them as `among`.
    """
    repo = picker.repo
    if not commit.parents:
        return set()
    history, parent = picker.history(commit), commit.parents[0]
    by_base = {conflict.base: conflict for conflict in reversed(conflicts)}
    writers: set[CommitId] = set()
    for change in upstream_changes(picker, commit, conflicts):
        conflict = by_base.get(change.old)
        if change.old and conflict and (clashes := _clashes(picker, conflict)):
            length = len(repo.content(change.old).removesuffix(b"\n").split(b"\n"))
            spans = [(max(0, first - 1), min(length, end + 1)) for (first, end), _ in clashes]
            writers |= history.blame(parent, change.path, spans, among).writers
        else:
            versions = history.versions(parent, change.path)
            if conflict and conflict.ours is None:
                versions = [version for version in versions if version.old is None]
            writers.update(version.sha for version in versions[:1])
    return {sha for sha in writers if among is None or sha in among}


def undoes(picker: Picker, commit: Commit, before: TreeId, after: TreeId) -> set[CommitId]:
    """Upstream's earlier commits that this one corrects, in those of its parts that change nothing in the target.

    A target that lacks such a commit will need this one again once it takes that one.
    """
    if not commit.parents:
        return set()
    repo = picker.repo
    upstream_paths = {picker.fork_path(change.path): change.path for change in repo.changes_of(commit)}
    mended: set[CommitId] = set()
    for pairing in pair_files(picker, commit, before, after):
        upstream, picked = pairing.upstream, pairing.picked
        if upstream is None or (picked and upstream.old == picked.old and upstream.old_path == picked.old_path):
            continue
        path = upstream_paths[upstream.old_path]
        theirs, ours = edit_of(repo, upstream), edit_of(repo, picked) if picked else FileEdit(b"", b"", [])
        if theirs and ours and upstream.old and upstream.new:
            idle = [hunk for hunk, match in matching_hunks(theirs, ours) if match is None]
            if idle and (picked is None or theirs.net_lines != ours.net_lines):
                mended |= _writers_of_hunks(picker, commit, path, theirs, idle)
        if picked is None or (_changes_mode(upstream) and not _changes_mode(picked)):
            mended |= _writers_of_file(picker, commit, path, upstream, has_lines=theirs is not None)
    return mended


def _changes_mode(patch: FilePatch) -> bool:
    return bool(patch.old and patch.new and patch.old.mode != patch.new.mode)


def _writers_of_hunks(
    picker: Picker, commit: Commit, path: str, edit: FileEdit, hunks: Sequence[Hunk]
) -> set[CommitId]:
    history, parent = picker.history(commit), commit.parents[0]
    writers = history.blame(parent, path, [old for old, _ in hunks]).writers
    # Blame cannot see a deletion, so look for the commits that removed the lines which this one puts back.
    restored = {line for old, new in hunks if old[0] == old[1] for line in edit.new.code(new) or edit.new.block(new)}
    for version in history.versions(parent, path) if restored else ():
        earlier = edit_of(picker.repo, FilePatch(path, path, version.old, version.new))
        if earlier and (removed := restored.intersection(earlier.net_lines[1])):
            writers.add(version.sha)
            if not (restored := restored - removed):
                break
    return writers


def _writers_of_file(picker: Picker, commit: Commit, path: str, patch: FilePatch, *, has_lines: bool) -> set[CommitId]:
    """The commit that created or deleted the file, or set its mode or bytes, for a change that is not about lines."""
    versions = picker.history(commit).versions(commit.parents[0], path)
    if patch.new is None or patch.old_path != patch.path:
        versions = [version for version in versions if version.old is None]
    elif _changes_mode(patch):
        versions = [each for each in versions if each.old and each.new and each.old.mode != each.new.mode]
    elif patch.old and has_lines:
        return set()
    return {version.sha for version in versions[:1]}


def fork_writers(picker: Picker, conflict: Conflict, own: Sequence[str]) -> set[CommitId]:
    """The fork's own commits that wrote the target's side of a conflict."""
    repo = picker.repo
    spans = [ours for _, ours in _clashes(picker, conflict)]
    if any(first < end for first, end in spans):
        return last_writers(repo, own, conflict.path, spans, first_parent=False)
    # Blame cannot see a deletion, so look for the commit that changed how often a deleted line occurs.
    search = []
    if spans and conflict.base:
        first, end = _clashes(picker, conflict)[0][0]
        lines = repo.content(conflict.base).split(b"\n")[first:end]
        search = [f"-S{max(lines, key=len).strip().decode(errors='ignore')[:200] or ' '}"]
    return {commit.sha for commit in repo.log("-1", "--no-merges", *search, *own, paths=[conflict.path])}


def _clashes(picker: Picker, conflict: Conflict) -> list[tuple[Lines, Lines]]:
    """Where the target differs from upstream's base beside a line that the pick changes: in the base, and in ours."""
    if conflict.three_files is None:
        return []
    base, ours, theirs = conflict.three_files
    picked = [old for old, _ in picker.repo.differ.hunks(base, theirs)]
    ends = [end for _, end in picked]
    clashes = []
    for old, new in picker.repo.differ.hunks(base, ours):
        nearest = bisect_left(ends, old[0])
        if nearest < len(picked) and picked[nearest][0] <= old[1]:
            clashes.append((old, new))
    return clashes


def building_on(picker: Picker, commit: Commit, later: Sequence[Commit]) -> list[Commit]:
    """Those of the later commits that change the commit's lines, or the lines of another one that does."""
    paths = changed_paths(picker.repo, [commit, *later]) if later else {}
    held, files, found = {commit.sha}, set(paths.get(commit.sha, ())), []
    for each in later:
        changes = picker.repo.changes_of(each) if files.intersection(paths[each.sha]) else ()
        if any(change.path in files and _changes_lines_of(picker, held, each, change) for change in changes):
            held.add(each.sha)
            files.update(paths[each.sha])
            found.append(each)
    return found


def _changes_lines_of(picker: Picker, writers: Set[CommitId], commit: Commit, change: FileChange) -> bool:
    history, parent = picker.history(commit), commit.parents[0]

    def wrote(*spans: tuple[int, int]) -> bool:
        return not writers.isdisjoint(history.blame(parent, change.path, spans, among=writers).writers)

    if history.creator(parent, change.path) in writers:
        return True
    if not (change.old and change.new and change.old.is_regular and change.new.is_regular):
        return False
    try:
        spans = [old for old, _ in picker.repo.differ.hunks(change.old, change.new)]
        # An insertion needs a commit only where it goes between two of that commit's lines.
        inserts = (first for first, end in spans if 0 < first == end)
        return wrote(*spans) or any(wrote((at - 1, at)) and wrote((at, at + 1)) for at in inserts)
    except GitError:  # A file that the clone lacks must not keep the person from their stop.
        return False
