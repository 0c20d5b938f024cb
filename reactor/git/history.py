"""Questions about what commits changed: paths, patch ids, and who last wrote which lines."""

import re
import tempfile
from collections.abc import Iterable, Sequence

from reactor.git.diffs import FilePair
from reactor.git.diffs import Lines as Lines
from reactor.git.repo import EMPTY_TREE, NO_OBJECT, Repo
from reactor.git.runner import decode
from reactor.model import Blob, BlobId, Commit, CommitId, FileChange, TreeIsh


def _against_first_parent(commits: Iterable[Commit]) -> bytes:
    return "".join(f"{' '.join((commit.sha, *commit.parents[:1]))}\n" for commit in commits).encode()


def changed_files(repo: Repo, commits: Sequence[Commit]) -> dict[CommitId, list[FileChange]]:
    """What each commit changes. It reads only trees, so it is quick in a partial clone too."""
    changes: dict[CommitId, list[FileChange]] = {commit.sha: [] for commit in commits}
    if commits:
        arguments = ("diff-tree", "--stdin", "-r", "-z", "--root", "--no-renames", "--raw")
        fields = iter(repo.git(*arguments, stdin=_against_first_parent(commits)).split("\0"))
        current: list[FileChange] = []
        for field in fields:
            if field.startswith(":"):
                current.append(FileChange(next(fields), *files_in_raw_row(field)))
            elif field:
                current = changes[CommitId(field)]
    return changes


def files_in_raw_row(row: str) -> FilePair:
    """The old and the new file of a row in git's raw diff format."""
    old_mode, new_mode, old, new, _ = row[1:].split()
    return (
        None if old == NO_OBJECT else Blob(old_mode, BlobId(old)),
        None if new == NO_OBJECT else Blob(new_mode, BlobId(new)),
    )


def changed_paths(repo: Repo, commits: Sequence[Commit]) -> dict[CommitId, list[str]]:
    return {sha: [change.path for change in changes] for sha, changes in changed_files(repo, commits).items()}


def patch_ids(repo: Repo, commits: Sequence[Commit]) -> dict[CommitId, str]:
    """The patch id of each commit. A commit whose files the clone lacks is left out."""
    if not commits:
        return {}
    # White space has meaning in Python, so keep it where git can.
    exactness = "--verbatim" if repo.git_version >= (2, 39) else "--stable"
    with tempfile.TemporaryFile() as wanted:
        wanted.write(_against_first_parent(commits))
        wanted.seek(0)
        patches = repo.git.start("diff-tree", "--stdin", "-p", "--root", "--no-renames", "--full-index", stdin=wanted)
        hashing = repo.git.start("patch-id", exactness, stdin=patches.stdout)
        output = hashing.communicate()[0].decode()
        patches.communicate()
    if not patches.returncode:
        return {line[41:]: line[:40] for line in output.splitlines()}
    # One unreadable commit ends git's scan, so halve the list until that commit stands alone.
    half = len(commits) // 2
    return patch_ids(repo, commits[:half]) | patch_ids(repo, commits[half:]) if half else {}


def renames(repo: Repo, changes: Sequence[FileChange]) -> dict[str, str]:
    """For each added file that git takes for a removed one, the path that it had."""
    removed = {change.path: change.old for change in changes if change.new is None}
    added = {change.path: change.new for change in changes if change.old is None}
    if not (removed and added):
        return {}
    trees = (repo.edit_tree(EMPTY_TREE, files) for files in (removed, added))
    fields = repo.git("diff-tree", "-r", "-z", "-M", "-l7000", "--name-status", "--diff-filter=R", *trees).split("\0")
    return dict(zip(fields[2::3], fields[1::3], strict=True))


def patch_between(repo: Repo, old: TreeIsh, new: TreeIsh, paths: Sequence[str] = ()) -> str | None:
    """The patch of some files, or of all. None where the clone lacks one of their versions."""
    options = ("-r", "-M", "--patch", "--no-ext-diff", "--no-textconv")
    status, patch, _ = repo.git.attempt("diff-tree", *options, old, new, "--", *paths)
    return None if status else patch.decode(errors="replace")


def last_writers(
    repo: Repo, revisions: Sequence[str], path: str, spans: Iterable[Lines], *, first_parent: bool = True
) -> set[CommitId]:
    """The commits in a range that last wrote these lines, by `git blame`.

    Unlike `FileHistory.blame`, it can follow a merge to the commit on the side branch that wrote them.
    """
    ranges = [f"-L{first + 1},{end}" for first, end in spans if first < end]
    if not ranges:
        return set()
    arguments = ("blame", "--incremental", "--ignore-revs-file=", "--no-textconv", *["--first-parent"] * first_parent)
    _, output, _ = repo.git.attempt(*arguments, *ranges, *revisions, "--", path)
    writers: set[CommitId] = set()
    older: set[CommitId] = set()
    sha = CommitId("")
    for line in decode(output).split("\n"):
        if re.fullmatch(r"[0-9a-f]{40} \d+ \d+ \d+", line):
            writers.add(sha := CommitId(line[:40]))
        elif line == "boundary":
            older.add(sha)
    return writers - older


def added_and_removed(repo: Repo, old: CommitId, new: CommitId) -> tuple[int, int]:
    """Lines added and removed, with renames seen as GitHub sees them."""
    summary = repo.git("diff-tree", "-r", "-M", "--shortstat", old, new)
    counts = {word: int(number) for number, word in re.findall(r"(\d+) (insertion|deletion)", summary)}
    return counts.get("insertion", 0), counts.get("deletion", 0)
