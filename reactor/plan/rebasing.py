"""Plans the carrying of a branch's own commits onto another branch of the fork."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from reactor.git.merge import Merger
from reactor.git.repo import Repo
from reactor.ledger.ledger import Ledger
from reactor.model import Change, Commit, CommitId, Merge
from reactor.pick.picker import Picker
from reactor.plan.picking import still_applies
from reactor.plan.plan import Findings, RebasePlan
from reactor.plan.request import Request
from reactor.render.revisions import Trailer
from reactor.render.text import some


def plan_rebase(request: Request, rebased: Ledger, picker: Picker, tip: CommitId) -> RebasePlan:
    """The plan for the target's tip. `rebased` is the ledger of the branch that the commits come from."""
    repo, own = rebased.source.repo, [*rebased.own, f"^{tip}"]
    commits = repo.log("--no-merges", "--topo-order", "--reverse", *own)
    commits = [commit for commit in commits if commit.sha[:12] not in request.later]
    claimed = dict(_taken_by_upstream(rebased, commits, tip)) | dict(_with_the_same_patch(rebased, commits, tip))
    # What the branch itself has undone since is not missed where the target has undone it too.
    undone = (each.sha for each in commits if each.sha in claimed and still_applies(picker, rebased.tree, each))
    present = {sha: claimed[sha] for sha in undone} | dict(_copied_before(rebased, tip))
    lacking = (commit for commit in commits if commit.sha not in present and commit.sha not in claimed)
    return RebasePlan(
        request=request,
        base=tip,
        base_tree=repo.tree_of(tip),
        steps=tuple(map(Change.of, commits)),
        findings=Findings(
            present=present,
            claimed=claimed,
            cautions={
                sha: f"By history, {sha[:12]} is not needed: {why}. Yet it still applies, so check that it is wanted."
                for sha, why in claimed.items()
            },
            missing=tuple(replace(each, message=each.subject) for each in lacking),
        ),
        cautions=(
            *_edits_of_merges(rebased, repo.log("--merges", "--reverse", *own), tip),
            *_refused_on_the_target(request, rebased, tip),
        ),
        source_tip=rebased.tip,
    )


def _refused_on_the_target(request: Request, rebased: Ledger, tip: CommitId) -> Iterator[str]:
    """A decision is no patch, so nothing in a rebase takes that commit out of the new base."""
    repo, picker = rebased.source.repo, rebased.source.picker(tip)
    decided = (e for e in rebased.entries if e.state.is_decided and e.evidence and e.evidence.outcome is None)
    inherited = (entry.commit for entry in decided if repo.is_ancestor(entry.commit.sha, tip))
    if names := [commit.name for commit in inherited if not still_applies(picker, repo.tree_of(tip), commit)]:
        yield (
            f"{request.target} has {some(names, 40)}, which {request.source} has deferred or refused. "
            f"`reactor backout` with `--target {request.target}` takes a change out."
        )


def _edits_of_merges(rebased: Ledger, merges: Sequence[Commit], tip: CommitId) -> Iterator[str]:
    """A rebase leaves merge commits behind. Their conflicts come up again, but their other edits would be lost."""
    repo = rebased.source.repo
    merger = Merger(repo, tip)
    for commit in merges:
        ours, *others = commit.parents
        conflicted: set[str] = set()
        for other in others:
            by_git = merger.merge_commits(ours, other) if repo.merge_base(ours, other) else Merge(repo.tree_of(ours))
            conflicted.update(conflict.path for conflict in by_git.conflicts)
            ours = repo.scratch_commit(by_git.tree, ours, other)
        edits = (each for each in repo.changes(ours, commit.sha) if each.path not in conflicted)
        if paths := [each.path for each in edits if repo.file(tip, each.path) != each.new]:
            yield (
                f"The merge commit {commit.sha[:12]} has edits of its own in {some(paths)}, which no patch carries. "
                f"See `git show --remerge-diff {commit.sha[:12]}`, and add what is still needed."
            )


def _copied_before(rebased: Ledger, tip: CommitId) -> Iterator[tuple[CommitId, str]]:
    """The commits that an earlier rebase has carried onto the target."""
    marked = rebased.source.repo.log("--fixed-strings", f"--grep={Trailer.REBASED_FROM}", tip, f"^{rebased.tip}")
    for copy in marked:
        for sha in Trailer.REBASED_FROM.values_in(copy.message):
            yield CommitId(sha), f"the target has it as {copy.sha[:12]}"


def _with_the_same_patch(rebased: Ledger, commits: Sequence[Commit], tip: CommitId) -> Iterator[tuple[CommitId, str]]:
    """The commits whose patch id is in the target's history."""
    distinct = set(rebased.source.repo.shas("--cherry-pick", "--right-only", "--no-merges", f"{tip}...{rebased.tip}"))
    return ((commit.sha, "the target has the same patch") for commit in commits if commit.sha not in distinct)


def _taken_by_upstream(rebased: Ledger, commits: Sequence[Commit], tip: CommitId) -> Iterator[tuple[CommitId, str]]:
    """The picks of upstream commits that the target has. One that changes other files too may hold more than that."""
    repo = rebased.source.repo
    for commit in commits:
        claims = [claim for claim in rebased.picked_by.get(commit.sha, ()) if claim.is_pick and claim.sure]
        originals = repo.commits([claim.sha for claim in claims])
        is_a_mere_pick = bool(originals) and _paths(repo, [commit]) <= _paths(repo, originals)
        if is_a_mere_pick and all(repo.is_ancestor(each.sha, tip) for each in originals):
            names = some(each.name for each in originals)
            yield commit.sha, f"upstream has it as {names}, without any adaptation that the fork made"


def _paths(repo: Repo, commits: Sequence[Commit]) -> set[str]:
    return {change.path for commit in commits for change in repo.changes_of(commit)}
