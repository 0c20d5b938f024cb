"""Plans a merge by the ledger: what the fork has refused stays out, and what it has already is not merged again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from reactor.errors import UsageError
from reactor.forge.protocol import PullRequest
from reactor.git.runner import GitError
from reactor.ledger.entry import Detail, Entry
from reactor.ledger.ledger import Ledger
from reactor.model import Change, Commit, CommitId, PickOutcome, State
from reactor.pick.picker import Picker
from reactor.pick.route import Passing, Route, Waypoint
from reactor.pick.source import Source
from reactor.plan.barriers import Barriers
from reactor.plan.choosing import whole_changes
from reactor.plan.plan import Findings, MergePlan, Unwanted
from reactor.plan.planner import descends_from, may_have_landed, relands_what_was_refused, was_rewritten_since
from reactor.plan.request import Request
from reactor.render.text import shorten

_MOST_SUSPECTS = 10


def plan_merge(
    request: Request, source: Source, tip: CommitId, ledger_with: Callable[[Sequence[Commit]], Ledger]
) -> MergePlan:
    """The plan for the target's tip. `ledger_with` gives the target's ledger, such that it knows some commits."""
    assert request.merge
    goal, warnings = _goal(request, source, tip)
    request = replace(request, merge=replace(request.merge, to=goal))
    commits = source.repo.log("--first-parent", "--reverse", goal, f"^{tip}")
    plan = MergePlan(request=request, base=tip, base_tree=source.repo.tree_of(tip), steps=())
    if commits:
        ledger = ledger_with(commits)
        plan = _by_the_ledger(plan, ledger, commits)
        plan = replace(plan, runs=tuple(_runs(plan, ledger))) if plan.merge.in_steps and plan.steps else plan
    if request.changes and not plan.steps:
        warnings.append("Nothing was reverted: use `reactor backout`.")
    return replace(plan, warnings=(*warnings, *plan.warnings))


def unmerged_entries(ledger: Ledger, commits: Sequence[Commit]) -> tuple[list[Entry], list[Entry]]:
    """Splits upstream's first-parent commits into those that a squashed merge has dealt with, and the rest."""
    entries = [ledger.entry(commit) for commit in commits]
    start = max((number for number, entry in enumerate(entries, 1) if _came_by_a_squash(entry)), default=0)
    return entries[:start], entries[start:]


def _by_the_ledger(plan: MergePlan, ledger: Ledger, commits: Sequence[Commit]) -> MergePlan:
    squashed, entries = unmerged_entries(ledger, commits)
    barriers, in_steps = Barriers(ledger, ledger.source.paths.barrier), plan.merge.in_steps
    entries, warnings = _up_to_a_barrier(barriers, ledger.source, entries) if in_steps else (entries, ())
    refused = [entry for entry in squashed if entry.state != State.LANDED]
    kept_out = [(entry.commit, each) for entry in entries for each in _refused_in(ledger, entry)]
    refused += (each for _, each in kept_out)
    unwanted = {entry.commit.sha: Unwanted(entry.commit, _why_not(ledger, entry)) for entry in refused}
    coming = [entry.commit for entry in entries if entry.commit.sha not in unwanted]
    cautions = {commit.sha: caution for commit in coming if (caution := relands_what_was_refused(ledger, commit))}
    cautions |= {entry.commit.sha: caution for entry in entries if (caution := may_have_landed(entry))}
    cautions |= _brought_in_part(ledger.source, entries, kept_out)
    return replace(
        plan,
        steps=tuple(Change.of(entry.commit) for entry in entries),
        waypoints=tuple(waypoints_of(ledger, squashed, entries)),
        unwanted=tuple(unwanted.values()),
        picked=frozenset(entry.commit.sha for entry in entries if entry.state == State.LANDED),
        findings=Findings(
            reverts={commit.sha: revert for commit in coming if (revert := ledger.reverts.get(commit.sha))},
            follow_ups={commit.sha: later for commit in coming if (later := ledger.follow_ups(commit))},
            cautions=cautions if in_steps else cautions | _passed_barrier(barriers, entries),
        ),
        warnings=warnings,
    )


def closed_merge(ledger: Ledger, start: CommitId, wanted: CommitId) -> PullRequest | None:
    """A merge from `start` on that was closed, and that would have brought a commit. The bot opens no second one."""
    ended = (pull for pull in ledger.pulls if not (pull.is_open or pull.merged) and f"/merge-{start[:12]}" in pull.head)
    return next((pull for pull in ended if ledger.proposes(pull, wanted)), None)


def _goal(request: Request, source: Source, tip: CommitId) -> tuple[CommitId, list[str]]:
    assert request.merge and request.merge.to
    repo, upstream = source.repo, source.upstream
    if source.paths.map:
        raise UsageError("merge-map", "A merge cannot move files, and paths.map is set.", remedy="Pick instead.")
    goal, warnings = CommitId(request.merge.to), []
    if was_rewritten_since(source, request.asked_at) and not descends_from(repo, upstream.tip, goal):
        goal = repo.merge_base(goal, upstream.tip) or upstream.tip
        warnings.append(f"Upstream has rewritten its history, so the merge goes no further than {goal[:12]}.")
    if repo.merge_base(tip, goal) is None:
        raise UsageError(
            "unrelated-histories",
            f"{request.target} shares no history with {upstream.name}, so it cannot be merged.",
            remedy="Check --upstream, or use `reactor cherrypick`.",
        )
    return goal, warnings


def _came_by_a_squash(entry: Entry) -> bool:
    return entry.evidence is not None and entry.evidence.detail == Detail.MERGE


def _brought_in_part(
    source: Source, entries: Sequence[Entry], kept_out: Sequence[tuple[Commit, Entry]]
) -> Iterator[tuple[CommitId, str]]:
    """A caution for each commit that comes without another of its PR. Each of `kept_out` has the step that holds it."""
    new = [entry.commit for entry in entries if entry.state != State.LANDED and not entry.state.is_refused]
    for step, part in kept_out:
        if part.evidence and part.evidence.outcome == PickOutcome.EXCLUDED:
            continue
        whole = next(whole_changes(source, [step]))
        caution = f"This brings {whole.name} without its commit {part.commit.sha[:12]}, which is {part.state}."
        yield from ((each.sha, caution) for each in new if each in whole.commits or (each.pr and each.pr == whole.pr))


def _passed_barrier(barriers: Barriers, entries: Sequence[Entry]) -> dict[CommitId, str]:
    """A caution for the first commit that follows a barrier which the merge keeps out."""
    coming = [entry.commit for entry in entries if not entry.state.is_refused]
    shas = {commit.sha for commit in coming}
    for commit in coming:
        if barrier := barriers.before(commit, shas):
            return {commit.sha: f"This goes past the barrier {barrier.commit.name}, which is {barrier.state}."}
    return {}


def _up_to_a_barrier(barriers: Barriers, source: Source, entries: list[Entry]) -> tuple[list[Entry], tuple[str, ...]]:
    """What the bot may merge in one PR, since a barrier gets its own. Where that ends before one, also a warning."""
    position = {entry.commit.sha: number for number, entry in enumerate(entries)}
    barrier = next((each for each in barriers.lacking if each.commit.sha in position), None)
    if barrier is None:
        return entries, ()
    whole = next(whole_changes(source, [barrier.commit]))
    places = [position[commit.sha] for commit in whole.commits if commit.sha in position]
    before = entries[: min(places)]
    if barrier.state.is_refused or any(each.state != State.LANDED and not each.state.is_refused for each in before):
        how = f"is {barrier.state}" if barrier.state.is_refused else "gets a PR of its own"
        return before, (f"The merge ends before the barrier {barrier.commit.name}, which {how}.",)
    return entries[: max(places) + 1], ()


def _runs(plan: MergePlan, ledger: Ledger) -> Iterator[tuple[CommitId, ...]]:
    """Each costs a question to the forge, so it takes only the first commits that may be behind a conflict."""
    unnumbered = [commit for commit in plan.commits if commit.pr is None]
    if not unnumbered:
        return
    with suppress(GitError):
        merge = Route(ledger.source.picker(plan.base), plan.base, plan.waypoints).merge(plan.commits[-1])
        conflicted, paths = {each.path for each in merge.conflicts}, ledger.paths_of(unnumbered)
        suspects = [commit for commit in unnumbered if not conflicted.isdisjoint(paths[commit.sha])]
        for change in whole_changes(ledger.source, suspects[:_MOST_SUSPECTS]):
            yield tuple(commit.sha for commit in change.commits)


def _refused_in(ledger: Ledger, entry: Entry) -> list[Entry]:
    """The entry, if the fork has decided against it. For one of upstream's merges, it may be some of its commits."""
    if entry.state.is_refused or not entry.missing_parts:
        return [entry] * (entry.state.is_refused)
    first, *others = entry.commit.parents
    parts = map(ledger.entry, ledger.source.repo.log("--reverse", "--no-merges", *others, f"^{first}"))
    return [part for part in parts if part.state.is_refused]


def _why_not(ledger: Ledger, entry: Entry) -> str:
    reason = f" ({shorten(entry.evidence.reason, 200)})" if entry.evidence and entry.evidence.reason else ""
    return f"it is {entry.state} on {ledger.target}{reason}"


def waypoints_of(ledger: Ledger, squashed: Sequence[Entry], entries: Sequence[Entry]) -> Iterator[Waypoint]:
    """An early pick matters to git only where a later commit changes the same files."""
    yield from (Waypoint(Passing.SQUASHED, entry.commit.sha) for entry in squashed[-1:])
    has_picks = any(entry.state == State.LANDED for entry in entries)
    paths = ledger.paths_of([entry.commit for entry in entries]) if has_picks else {}
    last_change = {path: sha for sha, changed in paths.items() for path in changed}
    # A target that lacks a change has its revert already. To git, that revert and the reland would cancel out.
    undone = {ledger.relands[entry.commit][-1].sha for entry in entries if ledger.refused_version_of(entry.commit)}
    taken_back = set(_taken_back(ledger) if has_picks else ())
    for entry in entries:
        sha = entry.commit.sha
        if entry.state.is_refused or sha in taken_back:
            yield Waypoint(Passing.WITHOUT, sha)
        elif sha in undone or (entry.state == State.LANDED and any(last_change[path] != sha for path in paths[sha])):
            yield Waypoint(Passing.PICKED, sha)


def _taken_back(ledger: Ledger) -> Iterator[CommitId]:
    """The early picks that later picks have undone. A merge that ends between the two would bring one back."""
    landed = (entry for entry in ledger.entries if entry.state == State.LANDED and not entry.is_in_doubt)
    # What only counts as landed, as a reland of what the target has kept does, has changed no file.
    picks = [entry.commit for entry in landed if entry.evidence and not entry.evidence.outcome]
    paths = {sha: set(changed) for sha, changed in ledger.paths_of(picks).items()}
    picker = ledger.source.picker(ledger.tip)
    for number, pick in enumerate(picks, 1):
        later = [each for each in picks[number:] if paths[each.sha] & paths[pick.sha]]
        with suppress(GitError):
            if later and (ledger.reverts.get(pick.sha) in later or _undo(picker, ledger.tip, pick, later)):
                yield pick.sha


def _undo(picker: Picker, tip: CommitId, pick: Commit, later: Sequence[Commit]) -> bool:
    """Whether a pick would change the target again, and the later ones would take all of that away."""
    repo = picker.repo
    tree = picker.apply(repo.tree_of(tip), pick).tree
    brought = {change.path for change in repo.changes(tip, tree)}
    if not brought:
        return False
    for commit in later:
        tree = picker.apply(tree, commit).tree
    return brought.isdisjoint(change.path for change in repo.changes(tip, tree))
