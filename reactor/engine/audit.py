"""Works out from a PR's commits alone how each differs from upstream's patch, and holds the PR's text against that."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from reactor.errors import UsageError
from reactor.forge.protocol import Forge, PullRequest
from reactor.git.merge import with_named_sides
from reactor.ledger.claims import PICKED_FROM
from reactor.model import Commit, Merge
from reactor.pick.interdiff import FileDifference, interdiff
from reactor.pick.picker import Picker
from reactor.pick.review import review_clean_pick
from reactor.pick.route import Route, after_squashed_merges
from reactor.plan.picking import barrier_files
from reactor.plan.series import Action
from reactor.pulls.marker import Marker, marker_in
from reactor.pulls.trailers import own_revisions, trailers_of
from reactor.render.revisions import Trailer, Verb, is_sealed, revisions_in
from reactor.render.text import some
from reactor.resolve.automatic import RuleCache
from reactor.resolve.resolution import ResolvedBy, has_markers, sides
from reactor.workspace import Target, Workspace


class Audited(Struct, frozen=True, kw_only=True):
    """One commit of the PR."""

    commit: Commit
    # None for a commit that names none, such as one that a person has added.
    upstream: Commit | None
    action: Action = Action.PICK
    differences: Sequence[FileDifference]
    resolved_by: ResolvedBy | None = None
    people: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def is_same(self) -> bool:
        return self.upstream is not None and not self.differences


class Omission(Struct, frozen=True):
    """An upstream commit that the PR's commits record as not taken."""

    commit: Commit
    verb: Verb
    reason: str


class Audit(Struct, frozen=True):
    pull: PullRequest
    commits: list[Audited]
    left_out: list[Omission]
    # Where the PR's text is not true of its commits.
    warnings: list[str]


def audit(workspace: Workspace, forge: Forge, number: int) -> Audit:
    pull, fork = forge.pull(number), workspace.fork
    if pull is None:
        raise UsageError(
            "pr-not-found", f"{forge.slug} has no PR {number}.", remedy="Give the number of the fork's PR."
        )
    marker = (marker_in(pull.body) if pull.head_is_ours else None) or Marker()
    target = workspace.target_of_pull(pull.base, marker)
    commits = _commits_of(target, pull, marker)
    if not commits:
        raise UsageError("no-commits", f"PR {number} has no commit that {pull.base} lacks.")
    picker = target.source.picker(commits[0].parents[0])
    audited = []
    for done, commit in enumerate(commits):
        workspace.progress(f"Comparing {commit.sha[:12]}", done=done, total=len(commits))
        if commit.tree != fork.repo.tree_of(commit.parents[0]) or trailers_of(commit).key:
            audited.append(_audited(target, picker, commit))
    return Audit(pull, audited, _omissions(target, commits), list(_untrue_claims(pull, marker, commits)))


def _omissions(target: Target, commits: Sequence[Commit]) -> list[Omission]:
    lines = (each for commit in commits for each in own_revisions(commit) if not each.is_pick)
    said = {line.sha: (line.verb, line.reason) for line in lines}
    for merge in (commit for commit in commits if len(commit.parents) > 1):
        said |= dict.fromkeys(Trailer.REVERTS.values_in(merge.message), (Verb.SKIPPED, "the merge keeps it out"))
    originals = target.source.upstream.commits(list(said))
    return [Omission(commit, *why) for commit, why in zip(originals, said.values(), strict=True)]


def _commits_of(target: Target, pull: PullRequest, marker: Marker) -> list[Commit]:
    fork = target.fork
    head = fork.tips([pull.head]).get(pull.head) if pull.is_open and pull.head_is_pushable else None
    head, tip = head or fork.head_of(pull), fork.tip(pull.base)
    # Once the target has the very commits, only the marker or the merge commit tells where they began.
    start = marker.base or (pull.merge_commit and f"{pull.merge_commit}^")
    end = start if start and fork.repo.is_ancestor(head, tip) else tip
    return [each for each in fork.repo.log("--first-parent", "--reverse", head, f"^{end}") if each.parents]


def _audited(target: Target, picker: Picker, commit: Commit) -> Audited:
    repo, trailers = picker.repo, trailers_of(commit)
    before = repo.tree_of(commit.parents[0])
    key = trailers.key or next(iter(PICKED_FROM.findall(commit.message)), None)
    if key is None:
        nothing = repo.commit(repo.scratch_commit(before, commit.parents[0]))
        differences = interdiff(picker, nothing, before, commit.tree, Merge(before))
        return Audited(commit=commit, upstream=None, differences=differences)
    sha = key.removeprefix(f"{Action.REVERT}-")
    upstream = target.source.upstream.commit(sha)
    action = Action.MERGE if len(commit.parents) > 1 else Action.PICK if key == sha else Action.REVERT
    if action == Action.MERGE:
        picker = target.source.picker(commit.parents[0])
        patch = picker.as_one_commit(upstream, after_squashed_merges(picker, commit.parents[0], trailers.route))
        by_git = Route(picker, commit.parents[0], trailers.route).merge(upstream)
    else:
        patch = picker.inverse(upstream) if action == Action.REVERT else upstream
        by_git = picker.apply(before, patch)
    by_git = with_named_sides(repo, by_git)
    marked = [
        each.path for each in by_git.conflicts if has_markers(repo, repo.file(commit.tree, each.path), sides(each))
    ]
    is_edited = not marked and (bool(by_git.conflicts) or (by_git.tree != commit.tree and not is_sealed(commit)))
    paths = [change.path for change in repo.changes(before, commit.tree)]
    warnings = [f"Conflict markers are left in {some(marked)}."] if marked else []
    if barriers := barrier_files(picker, paths, target.settings.paths.barrier):
        warnings.append(f"It changes the barrier {some(sorted(barriers))}.")
    if action == Action.PICK and by_git == Merge(commit.tree):
        warnings += review_clean_pick(picker, upstream, before, commit.tree)
    usual: ResolvedBy | None = ResolvedBy.RULES if is_sealed(commit) else ResolvedBy.HAND
    if action == Action.REVERT and is_sealed(commit) and not RuleCache(repo, is_enabled=True).resolve(by_git):
        usual = None  # It undoes the fork's own pick, which differs from upstream's patch too.
    return Audited(
        commit=commit,
        upstream=upstream,
        action=action,
        differences=interdiff(picker, patch, before, commit.tree, by_git),
        resolved_by=trailers.resolved_by or (usual if is_edited else None),
        people=trailers.people,
        warnings=warnings,
    )


def _untrue_claims(pull: PullRequest, marker: Marker, commits: Sequence[Commit]) -> Iterator[str]:
    claimed = {each.sha for each in revisions_in(pull.body) if each.is_pick}
    held = {each.sha for commit in commits for each in own_revisions(commit) if each.is_pick}
    if lacking := sorted(claimed - held):
        yield f"The PR's text claims {some(sha[:12] for sha in lacking)}, and no commit of its branch picks that."
    if marker.tree and (unnamed := sorted(held - claimed)):
        yield f"The branch picks {some(sha[:12] for sha in unnamed)}, which the PR's text does not claim."
    if marker.tree and marker.tree != commits[-1].tree:
        yield "The branch has changed since the PR's text was written, so that text may be untrue."
