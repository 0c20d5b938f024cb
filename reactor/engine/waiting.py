"""Counts the later steps of a series that build on one pick, from the lines that upstream's commits write."""

from reactor.git.history import Lines, changed_lines, changed_paths
from reactor.git.repo import Repo
from reactor.git.runner import GitError
from reactor.model import Commit, FileChange
from reactor.plan.plan import Plan

_WHOLE_FILE: Lines = (0, 1 << 40)


def building_on(repo: Repo, plan: Plan, commit: Commit) -> list[Commit]:
    """The steps that change lines which this commit wrote, or which another such step wrote."""
    steps = {each.sha for each in plan.commits}
    later = repo.log("--first-parent", "--reverse", plan.commits[-1].sha, f"^{commit.sha}")
    paths = changed_paths(repo, later)
    # By path: the lines that the commit and those that build on it have written, as they stand by now.
    written: dict[str, list[Lines]] = {}
    _follow(repo, written, repo.changes_of(commit), is_builder=True)
    found = []
    for each in later:
        if written.keys().isdisjoint(paths[each.sha]):
            continue
        changes = repo.changes_of(each)
        is_builder = each.sha in steps and any(_touches(repo, change, written) for change in changes)
        _follow(repo, written, changes, is_builder=is_builder)
        if is_builder:
            found.append(each)
    return found


def _hunks(repo: Repo, change: FileChange) -> list[tuple[Lines, Lines]]:
    if change.old and change.new and change.old.is_regular and change.new.is_regular:
        try:
            return list(changed_lines(repo, change.old, change.new))
        except GitError:  # The clone lacks the file.
            pass
    return [(_WHOLE_FILE, _WHOLE_FILE)]


def _touches(repo: Repo, change: FileChange, written: dict[str, list[Lines]]) -> bool:
    spans = written.get(change.path)
    if not spans:
        return False
    return any(first <= old[1] and old[0] <= end for old, _ in _hunks(repo, change) for first, end in spans)


def _follow(repo: Repo, written: dict[str, list[Lines]], changes: tuple[FileChange, ...], *, is_builder: bool) -> None:
    for change in changes:
        if not is_builder and change.path not in written:
            continue
        hunks = _hunks(repo, change)
        spans = [(_moved(first, hunks), _moved(end, hunks)) for first, end in written.get(change.path, ())]
        written[change.path] = [*spans, *(new for _, new in hunks)] if is_builder else spans


def _moved(line: int, hunks: list[tuple[Lines, Lines]]) -> int:
    return line + next((new[1] - old[1] for old, new in reversed(hunks) if old[1] <= line), 0)
