"""Which commits wrote the lines that a conflict is about."""

from collections.abc import Sequence, Set

from reactor.git.history import Lines, changed_lines, last_writers
from reactor.memo import remembered
from reactor.model import Commit, Conflict, FileChange
from reactor.pick.picker import Picker


def upstream_changes(picker: Picker, commit: Commit, conflicts: Sequence[Conflict]) -> list[FileChange]:
    """The commit's own changes behind these conflicts. The fork may call the files otherwise."""
    paths = {conflict.path for conflict in conflicts}
    blobs = {blob for conflict in conflicts for blob in (conflict.base, conflict.theirs) if blob}
    changes = picker.repo.changes_of(commit)
    behind = [c for c in changes if picker.fork_path(c.path) in paths or c.old in blobs or c.new in blobs]
    return behind or list(changes)


@remembered
def builds_on(picker: Picker, commit: Commit, conflicts: tuple[Conflict, ...]) -> Set[str]:
    """Upstream's commits, since the fork left it, that last wrote the lines around the conflicts."""
    repo = picker.repo
    if not commit.parents:
        return set()
    earlier = picker.before(commit)
    writers: set[str] = set()
    for change in upstream_changes(picker, commit, conflicts):
        conflict = next((each for each in conflicts if each.base == change.old), None)
        if change.old and conflict and (clashes := _clashes(picker, conflict)):
            length = len(repo.content(change.old).removesuffix(b"\n").split(b"\n"))
            spans = [(max(0, first - 1), min(length, end + 1)) for (first, end), _ in clashes]
            writers |= last_writers(repo, earlier, change.path, spans)
        else:
            added_only = ("--diff-filter=A",) if conflict and conflict.ours is None else ()
            writers.update(c.sha for c in repo.log("-1", "--first-parent", *added_only, *earlier, paths=[change.path]))
    return writers


def fork_writers(picker: Picker, conflict: Conflict, own: Sequence[str]) -> set[str]:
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
    picked = [old for old, _ in changed_lines(picker.repo, base, theirs)]
    return [
        (old, new)
        for old, new in changed_lines(picker.repo, base, ours)
        if any(old[0] <= end and first <= old[1] for first, end in picked)
    ]
