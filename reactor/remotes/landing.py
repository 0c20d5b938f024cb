"""What an upstream PR landed as: a squash commit, a merge commit, or a run of rebased commits."""

import re
from collections.abc import Sequence
from itertools import pairwise

from reactor.errors import ReactorError, UsageError
from reactor.forge.protocol import Forge, PullRequest
from reactor.git.history import line_counts
from reactor.git.repo import Repo
from reactor.model import Change, Commit
from reactor.remotes.upstream import Upstream

_MOST_LISTED_COMMITS = 250
_MOST_LISTED_FILES = 3000
# Past this, one walk through upstream's history is cheaper than a call for each PR.
_MOST_LOOKUPS = 8


def find_changes(repo: Repo, upstream: Upstream, numbers: Sequence[int], *, need_labels: bool) -> list[Change]:
    if upstream.forge is None:
        in_history = _in_history(repo, upstream, numbers)
        return [_from_history(upstream, number, in_history[number]) for number in numbers]
    squashed: dict[int, Change] = {}
    if len(numbers) > _MOST_LOOKUPS and not need_labels:
        squashed = _certain_in_history(repo, upstream, numbers)
    return [squashed.get(number) or _from_github(repo, upstream, upstream.forge, number) for number in numbers]


def change_with_commit(repo: Repo, upstream: Upstream, commit: Commit, *, need_labels: bool) -> Change:
    """The whole PR that a commit belongs to, even where its subject does not say."""
    if upstream.forge and (commit.pr is None or need_labels):
        for pull in upstream.forge.pulls_with_commit(commit.sha):
            if pull.merged and pull.base == upstream.branch:
                change = _from_github(repo, upstream, upstream.forge, pull.number)
                if commit in change.commits:
                    return change
    return Change.of(commit)


def _in_history(repo: Repo, upstream: Upstream, numbers: Sequence[int]) -> dict[int, list[Commit]]:
    found: dict[int, list[Commit]] = {number: [] for number in numbers}
    if numbers:
        mention = f"--grep=#({'|'.join(map(str, numbers))})([) ]|$)"
        for commit in repo.log("--reverse", "--extended-regexp", mention, "--first-parent", upstream.tip):
            if commit.pr in found:
                found[commit.pr].append(commit)
    return found


def _certain_in_history(repo: Repo, upstream: Upstream, numbers: Sequence[int]) -> dict[int, Change]:
    """PRs whose commit directly follows another PR's, and so cannot end a rebased run."""
    single = [found[0] for found in _in_history(repo, upstream, numbers).values() if len(found) == 1]
    parents = {parent.sha: parent for parent in repo.commits([c.parents[0] for c in single if c.parents])}
    return {c.pr: Change.of(c) for c in single if c.pr and c.parents and parents[c.parents[0]].pr}


def _from_history(upstream: Upstream, number: int, commits: list[Commit]) -> Change:
    if not commits:
        raise UsageError(
            "pr-not-found",
            f"No commit on {upstream.branch} of {upstream.name} names PR #{number}: it is unknown, not merged, or "
            "was merged by rebase. Check the number, set GITHUB_TOKEN, or use --commit-hash.",
        )
    if any(later.parents[:1] != (earlier.sha,) for earlier, later in pairwise(commits)):
        shas = ", ".join(commit.sha[:12] for commit in commits)
        raise UsageError("pr-ambiguous", f"Several commits name PR #{number}: {shas}. Choose with --commit-hash.")
    return Change(tuple(commits), number)


def _from_github(repo: Repo, upstream: Upstream, github: Forge, number: int) -> Change:
    pull = _merged_pull(github, number)
    sha = pull.merge_commit or github.merged_as(number)
    if sha is None:
        raise ReactorError("pr-unsure", f"GitHub does not say what #{number} was merged as. Use --commit-hash.")
    last = upstream.commit(sha)
    is_single = len(last.parents) != 1 or pull.commit_count == 1
    commits = [last] if is_single else _squashed_or_rebased(repo, github, pull, last)
    warnings = []
    if pull.base != upstream.branch and not repo.is_ancestor(last.sha, upstream.tip):
        warnings.append(f"Upstream merged #{number} into {pull.base}; {upstream.branch} does not have it.")
    if pull.author is None:
        warnings.append(f"The author of #{number} has no GitHub account any more.")
    title = f"{pull.title} (#{number})" if len(commits) > 1 else None
    return Change(tuple(commits), number, pull.labels, warnings=tuple(warnings), title=title)


def _merged_pull(github: Forge, number: int) -> PullRequest:
    pull = github.pull(number)
    name = f"{github.slug}#{number}"
    if pull is None and github.is_issue(number):
        raise UsageError("pr-not-found", f"{name} is an issue, not a pull request. Give the PR that fixed it.")
    if pull is None:
        raise UsageError("pr-not-found", f"{name} was not found. Check the number and --upstream.")
    if pull.is_open:
        raise UsageError("pr-not-merged", f"{name} is still open, not merged. Run again once it has merged.")
    if not pull.merged:
        raise UsageError("pr-not-merged", f"{name} was closed without being merged, so nothing landed.")
    return pull


def _squashed_or_rebased(repo: Repo, github: Forge, pull: PullRequest, last: Commit) -> list[Commit]:
    """No field names the merge method. Each guess has to match the PR's whole change."""
    subjects = [re.split(r"[\r\n]", text.lstrip())[0].rstrip() for text in github.pull_messages(pull.number)]
    if last.pr == pull.number and last.subject not in subjects:
        return [last]
    count = pull.commit_count or len(subjects)
    recent = repo.log("--first-parent", f"--max-count={count}", last.sha)
    unmatched = iter(reversed(subjects))
    # A rebase keeps the order, and drops commits that have become empty.
    rebased = next((n for n, commit in enumerate(recent) if commit.subject not in unmatched), len(recent))
    whole = github.pull_change(pull.number)
    is_cut = (pull.file_count or 0) > _MOST_LISTED_FILES
    for length in dict.fromkeys((rebased, 1, len(recent))):
        if not length or not recent[length - 1].parents:
            continue
        start = recent[length - 1].parents[0]
        paths = {change.path for change in repo.changes(start, last.sha)}
        all_subjects_match = length == rebased == len(subjects) and count <= _MOST_LISTED_COMMITS
        same_paths = whole.paths <= paths if is_cut else whole.paths == paths
        if same_paths and (all_subjects_match or line_counts(repo, start, last.sha) == whole.lines):
            return recent[:length][::-1]
    raise ReactorError(
        "pr-unsure",
        f"Cannot tell which commits #{pull.number} landed as: no run that ends at {last.sha[:12]} matches the "
        "PR's whole change. Name them with --commit-hash and --bundle.",
    )
