"""Finds picks that left no word behind, by their patches. This is the costly evidence, so it comes last."""

from collections.abc import Callable, Sequence

from reactor.git.history import changed_paths, patch_ids
from reactor.git.repo import Repo
from reactor.model import Commit
from reactor.storage import digest, load_cached, save

# Up to here, asking git which of the fork's commits touch the files beats listing every commit's files.
_FEW_COMMITS = 50
_FEW_PATHS = 500


def same_patches(repo: Repo, upstream: Sequence[Commit], fork: Sequence[Commit], own: list[str]) -> dict[str, str]:
    """For each commit of the fork that repeats one of upstream's, that one. Both lists are oldest first."""
    fork = [commit for commit in fork if len(commit.parents) == 1]
    if not upstream or not fork:
        return {}
    if len(upstream) <= _FEW_COMMITS < len(fork):
        paths = {change.path for commit in upstream for change in repo.changes_of(commit)}
        if len(paths) <= _FEW_PATHS:
            touching = set(repo.shas("--full-history", *own, paths=paths))
            fork = [commit for commit in fork if commit.sha in touching]
    # Only commits with the same files can have the same patch, and files are far cheaper to list.
    files = _remembered(repo, "files", [*upstream, *fork], _file_digests)
    shared = {files[commit.sha] for commit in upstream} & {files[commit.sha] for commit in fork}
    upstream, fork = ([commit for commit in side if files[commit.sha] in shared] for side in (upstream, fork))
    ids = _remembered(repo, f"patch-ids-{repo.git_version >= (2, 39):d}", [*upstream, *fork], patch_ids)
    waiting: dict[str, list[Commit]] = {}
    for commit in upstream:
        if commit.sha in ids:
            waiting.setdefault(ids[commit.sha], []).append(commit)
    matches: dict[str, str] = {}
    for commit in fork:
        # Upstream may have landed one patch twice, with a revert between. One pick accounts for one of them.
        if twins := waiting.get(ids.get(commit.sha, "")):
            unmatched = [twin for twin in twins if twin.sha not in matches.values()] or twins
            matches[commit.sha] = next((twin for twin in twins if twin.subject == commit.subject), unmatched[0]).sha
    return matches


def _file_digests(repo: Repo, commits: Sequence[Commit]) -> dict[str, str]:
    return {sha: digest(paths) for sha, paths in changed_paths(repo, commits).items()}


def _remembered(
    repo: Repo, name: str, commits: Sequence[Commit], compute: Callable[[Repo, Sequence[Commit]], dict[str, str]]
) -> dict[str, str]:
    path = repo.state_dir / "cache" / f"{name}.json"
    known = load_cached(path, dict[str, str]) or {}
    if computed := compute(repo, [commit for commit in commits if commit.sha not in known]):
        known |= computed
        save(path, known)
    return known
