"""What an upstream PR landed as: a squash commit, a merge commit, a run of rebased commits, or a bot's commit."""

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from reactor.errors import ReactorError, UsageError
from reactor.forge.protocol import Forge, ForgeError, PullRequest
from reactor.git.history import added_and_removed
from reactor.git.repo import Repo
from reactor.model import Change, Commit
from reactor.remotes.upstream import Upstream

_MOST_LISTED_COMMITS = 250
_MOST_LISTED_FILES = 3000
# Past this, one walk through upstream's history is cheaper than a call for each PR.
_MOST_LOOKUPS = 8
_TOKEN_REFUSED = (401, 403)
# The lines by which the bots of Node.js, PyTorch and Google's projects name the PR that they land.
_BOTS_LINE = re.compile(
    r"^(?:PR-URL: |Pull[ -]Request(?: resolved)?: |COPYBARA_INTEGRATE_REVIEW=)https?://[^/\s]+/(\S+?)/pulls?/(\d{1,9})\b",
    re.MULTILINE | re.IGNORECASE,
)


def find_changes(repo: Repo, upstream: Upstream, numbers: Sequence[int], *, need_labels: bool) -> list[Change]:
    found: dict[int, Change] = {}
    advice = "Check the number, set GITHUB_TOKEN, or use --commit-hash."
    if upstream.forge and numbers:
        _ = upstream.tip  # Fetched first, while the forge's library is still being imported.
        if len(numbers) > _MOST_LOOKUPS and not need_labels:
            found = _certain_in_history(repo, upstream, numbers)
        try:
            for number in numbers:
                found[number] = found.get(number) or _from_forge(repo, upstream, upstream.forge, number)
        except ForgeError as error:
            if error.status not in _TOKEN_REFUSED:
                raise
            advice = f"{error.cause} Set REACTOR_UPSTREAM_TOKEN to a token that may read it, or use --commit-hash."
    for number, commits in _in_history(repo, upstream, [n for n in numbers if n not in found]).items():
        if not commits:
            cause = (
                f"No commit on {upstream.branch} of {upstream.name} names PR #{number}: it is unknown, not merged, "
                "or was merged by rebase."
            )
            raise UsageError("pr-not-found", cause, remedy=advice)
        found[number] = _from_history(number, commits)
    return [found[number] for number in numbers]


def change_with_commit(repo: Repo, upstream: Upstream, commit: Commit, *, need_labels: bool) -> Change:
    """The whole PR that a commit belongs to, even where its subject does not say."""
    if upstream.forge is None or (commit.pr and not need_labels):
        return Change.of(commit)
    try:
        for pull in upstream.forge.pulls_with_commit(commit.sha):
            if pull.merged and _is_on_the_branch(repo, upstream, pull):
                change = _from_forge(repo, upstream, upstream.forge, pull.number)
                if commit in change.commits:
                    return change
    except ForgeError as error:
        if error.status not in (*_TOKEN_REFUSED, 404):
            raise
    return Change.of(commit)


def _is_on_the_branch(repo: Repo, upstream: Upstream, pull: PullRequest) -> bool:
    """A PR keeps its base's old name when the branch is renamed."""
    if pull.base == upstream.branch:
        return True
    merged = repo.find(f"{pull.merge_commit}^{{commit}}") if pull.merge_commit else None
    return merged is not None and repo.is_ancestor(merged, upstream.tip)


def _in_history(repo: Repo, upstream: Upstream, numbers: Sequence[int]) -> dict[int, list[Commit]]:
    found: dict[int, list[Commit]] = {number: [] for number in numbers}
    if numbers:
        mention = f"--grep=(#|/pulls?/)({'|'.join(map(str, numbers))})([^0-9]|$)"
        for commit in repo.log("--reverse", "--extended-regexp", mention, "--first-parent", upstream.tip):
            number = commit.pr or _named_by_a_bot(commit, upstream.name)
            if number in found:
                found[number].append(commit)
    return found


def _named_by_a_bot(commit: Commit, slug: str) -> int | None:
    numbers = [int(number) for named, number in _BOTS_LINE.findall(commit.message) if named.lower() == slug.lower()]
    return numbers[-1] if numbers else None


def _certain_in_history(repo: Repo, upstream: Upstream, numbers: Sequence[int]) -> dict[int, Change]:
    """PRs whose commit directly follows another PR's, and so cannot end a rebased run."""
    single = [found[0] for found in _in_history(repo, upstream, numbers).values() if len(found) == 1]
    parents = {parent.sha: parent for parent in repo.commits([c.parents[0] for c in single if c.parents])}
    return {c.pr: Change.of(c) for c in single if c.pr and c.parents and parents[c.parents[0]].pr}


def _from_history(number: int, commits: list[Commit]) -> Change:
    if any(later.parents[:1] != (earlier.sha,) for earlier, later in pairwise(commits)):
        shas = ", ".join(commit.sha[:12] for commit in commits)
        raise UsageError(
            "pr-ambiguous", f"Several commits name PR #{number}: {shas}.", remedy="Choose with --commit-hash."
        )
    return replace(Change.of(commits[0]), pr=number) if len(commits) == 1 else Change(tuple(commits), number)


def _from_forge(repo: Repo, upstream: Upstream, forge: Forge, number: int) -> Change:
    pull = forge.pull(number)
    name = f"{forge.slug}#{number}"
    if pull is None:
        if forge.is_issue(number):
            raise UsageError(
                "pr-not-found", f"{name} is an issue, not a pull request.", remedy="Give the PR that fixed it."
            )
        # A private repository that git can read is not found by a token that cannot.
        if commits := _in_history(repo, upstream, [number])[number]:
            return _from_history(number, commits)
        remedy = "Check the number and --upstream. A private upstream needs REACTOR_UPSTREAM_TOKEN."
        raise UsageError("pr-not-found", f"{name} was not found.", remedy=remedy)
    if pull.is_open:
        raise UsageError("pr-not-merged", f"{name} is still open, not merged.", remedy="Run again once it has merged.")
    change = _merged(repo, upstream, forge, pull) if pull.merged else _landed_by_a_bot(repo, upstream, forge, pull)
    warnings = list(change.warnings)
    if pull.author is None:
        warnings.append(f"The author of #{number} has no account any more.")
    has_no_subject_of_its_own = len(change.commits) > 1 or len(change.commits[0].parents) > 1
    title = f"{pull.title} (#{number})" if has_no_subject_of_its_own else None
    return replace(change, labels=pull.labels, warnings=tuple(warnings), title=title)


def _merged(repo: Repo, upstream: Upstream, forge: Forge, pull: PullRequest) -> Change:
    sha = pull.merge_commit or forge.merged_as(pull.number)
    if sha is None:
        cause = f"The forge does not say what #{pull.number} was merged as."
        raise ReactorError("pr-unsure", cause, remedy="Use --commit-hash.")
    last = upstream.commit(sha)
    is_single = len(last.parents) != 1 or pull.commit_count == 1
    commits = [last] if is_single else _squashed_or_rebased(repo, forge, pull, last)
    warnings = []
    if not repo.is_ancestor(last.sha, upstream.tip):
        if pull.base != upstream.branch:
            warnings.append(f"Upstream merged #{pull.number} into {pull.base}; {upstream.branch} does not have it.")
        elif rewritten := _in_history(repo, upstream, [pull.number])[pull.number]:
            # The forge goes on naming the commit that was merged, after upstream has replaced it.
            return _from_history(pull.number, rewritten)
        else:
            warnings.append(
                f"Upstream has rewritten its history, and {upstream.branch} may no longer have #{pull.number}."
            )
    return Change(tuple(commits), pull.number, warnings=tuple(warnings))


def _landed_by_a_bot(repo: Repo, upstream: Upstream, forge: Forge, pull: PullRequest) -> Change:
    """A bot pushes the change and closes the PR, which the forge then calls closed rather than merged."""
    if commits := _in_history(repo, upstream, [pull.number])[pull.number]:
        return _from_history(pull.number, commits)
    closer = forge.merged_as(pull.number)
    if closer and repo.find(f"{closer}^{{commit}}") and repo.is_ancestor(closer, upstream.tip):
        commit = repo.commit(closer)
        # Another PR's commit closes this one where it only took its place.
        if commit.pr is None and _named_by_a_bot(commit, upstream.name) is None:
            return Change(tuple(_squashed_or_rebased(repo, forge, pull, commit)), pull.number)
    raise UsageError("pr-not-merged", f"{forge.slug}#{pull.number} was closed without being merged, so nothing landed.")


def _squashed_or_rebased(repo: Repo, forge: Forge, pull: PullRequest, last: Commit) -> list[Commit]:
    """No field names the merge method. Each guess has to match the PR's whole change."""
    subjects = [re.split(r"[\r\n]", text.lstrip())[0].rstrip() for text in forge.pull_messages(pull.number)]
    if last.pr == pull.number and last.subject not in subjects:
        return [last]
    count = pull.commit_count or len(subjects)
    recent = repo.log("--first-parent", f"--max-count={count}", last.sha)
    unmatched = iter(reversed(subjects))
    # A rebase keeps the order, and drops commits that have become empty.
    rebased = next((n for n, commit in enumerate(recent) if commit.subject not in unmatched), len(recent))
    whole = forge.pull_change(pull.number)
    is_cut = (pull.file_count or 0) > _MOST_LISTED_FILES
    for length in dict.fromkeys((rebased, 1, len(recent))):
        if not length or not recent[length - 1].parents:
            continue
        start = recent[length - 1].parents[0]
        paths = {change.path for change in repo.changes(start, last.sha)}
        all_subjects_match = length == rebased == len(subjects) and count <= _MOST_LISTED_COMMITS
        same_paths = whole.paths <= paths if is_cut else whole.paths == paths
        if same_paths and (all_subjects_match or added_and_removed(repo, start, last.sha) == whole.lines):
            return recent[:length][::-1]
    raise ReactorError(
        "pr-unsure",
        f"Cannot tell which commits #{pull.number} landed as: no run that ends at {last.sha[:12]} matches the "
        "PR's whole change.",
        remedy="Name them with --commit-hash and --bundle.",
    )
