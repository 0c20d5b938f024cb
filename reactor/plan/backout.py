"""Plans the undoing of landed changes, and finds what else that bears on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from reactor.git.runner import GitError
from reactor.ledger.entry import Entry, Kind
from reactor.ledger.ledger import Ledger
from reactor.model import Change, Commit, CommitId, State
from reactor.pick.names import names_lost
from reactor.pick.origins import building_on
from reactor.plan.picking import is_barrier
from reactor.plan.plan import Findings, PickPlan, in_upstreams_order
from reactor.plan.request import Request
from reactor.plan.squashes import pick_in_squashed_pull
from reactor.render.text import some


def plan_backout(request: Request, ledger: Ledger, elsewhere: Sequence[Ledger]) -> PickPlan:
    """`ledger` has the whole gap and the request's commits. `elsewhere` are the ledgers of the other targets."""
    entries = [ledger.entry(commit) for commit in request.commits]
    landed = [entry for entry in entries if entry.state == State.LANDED]
    present = {each.commit.sha: f"it is {each.state} on {ledger.target}" for each in entries if each not in landed}
    landed_as = {entry.commit.sha: commit for entry in landed if (commit := _brought_alone(ledger, entry))}
    steps = in_upstreams_order(request.changes, ledger.gap)[::-1]
    wanted = [step for step in steps if any(commit.sha not in present for commit in step.commits)]
    return PickPlan(
        request=request,
        base=ledger.tip,
        base_tree=ledger.tree,
        steps=tuple(steps),
        findings=Findings(present=present, landed_as=landed_as, cautions=dict(_dependants(ledger, wanted))),
        warnings=tuple(warning for step in wanted for warning in _carried_elsewhere(step, elsewhere)),
    )


def _brought_alone(ledger: Ledger, entry: Entry) -> Commit | None:
    """Undoing the fork's own commit undoes its resolution too. Without one, upstream's patch is reversed."""
    evidence = entry.evidence
    if evidence is None or evidence.commit is None or evidence.kind == Kind.ANCESTRY or evidence.outcome:
        return None
    landing = ledger.source.repo.commit(evidence.commit)
    shares_it = (each for each in ledger.entries if each.state == State.LANDED and each.commit != entry.commit)
    is_alone = not any(
        each.evidence and each.evidence.commit == landing.sha and not each.evidence.outcome for each in shares_it
    )
    # A commit that only mentions the change, or says that it was ported, may hold other work.
    own_files = {change.path for change in ledger.source.repo.changes_of(landing)}
    their_files = set(
        map(ledger.source.picker(ledger.tip).fork_path, ledger.paths_of([entry.commit])[entry.commit.sha])
    )
    if is_alone and len(landing.parents) == 1 and (own_files <= their_files or "\nReactor-" in landing.message):
        return landing
    return pick_in_squashed_pull(ledger.fork, landing, entry.commit.sha)


def _dependants(ledger: Ledger, steps: Sequence[Change]) -> Iterator[tuple[CommitId, str]]:
    """For each step, a caution that names the landed commits which change its lines, fix it, or use its names.

    All that follows a barrier builds on it.
    """
    picker, undone = ledger.source.picker(ledger.tip), {commit.sha for step in steps for commit in step.commits}
    for step in steps:
        last = step.commits[-1]
        since = ledger.source.repo.log("--first-parent", "--reverse", ledger.upstream_tip, f"^{last.sha}")
        later = [each for each in since if each.sha not in undone and ledger.entry(each).state == State.LANDED]
        found, uses = set(ledger.follow_ups(last)), dict[str, list[str]]()
        for commit in step.commits:
            found.update(building_on(picker, commit, later))
            with suppress(GitError):
                uses |= names_lost(picker, commit, ledger.tree)
        found.update(_writers_of(ledger, later, uses))
        if any(is_barrier(picker, commit, ledger.source.paths.barrier) for commit in step.commits):
            found.update(later)
        names = [commit.name for commit in later if commit in found]
        sentences = [f"These landed picks build on {step.name}: {some(names, 40)}."] if names else []
        sentences += (
            f"{some(paths, 3)} would still use {name}, which {step.name} defines."
            for name, paths in list(uses.items())[:3]
        )
        if sentences:
            yield last.sha, " ".join(sentences)


def _writers_of(ledger: Ledger, later: Sequence[Commit], uses: dict[str, list[str]]) -> Iterator[Commit]:
    """Those of the commits that brought one of the names into a file that uses it."""
    repo, picker = ledger.source.repo, ledger.source.picker(ledger.tip)
    paths, users = ledger.paths_of(later if uses else ()), {path for each in uses.values() for path in each}
    for commit in (each for each in later if not users.isdisjoint(map(picker.fork_path, paths.get(each.sha, ())))):
        for change in repo.changes_of(commit):
            old, new = ((repo.read(blob.oid) or b"") if blob else b"" for blob in (change.old, change.new))
            names = (name.encode() for name in uses if picker.fork_path(change.path) in uses[name])
            if any(new.count(name) > old.count(name) for name in names):
                yield commit


def _carried_elsewhere(step: Change, ledgers: Sequence[Ledger]) -> Iterator[str]:
    having = [each.target for each in ledgers if any(each.entry(c).state == State.LANDED for c in step.commits)]
    if having:
        yield f"{step.name} has landed on {some(having, 10)} too. This does not undo it there."
