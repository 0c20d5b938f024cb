"""Plans the backports that the labels of the fork's merged PRs ask for."""

from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from reactor.actions.payload import Event
from reactor.engine.engine import Engine
from reactor.errors import UsageError
from reactor.forge.protocol import Forge, PullRequest
from reactor.ledger.ledger import Ledger
from reactor.model import State
from reactor.plan.plan import Plan
from reactor.plan.request import Options, Request
from reactor.publish.extras import TRIGGER_LABEL
from reactor.remotes.fork import BRANCH_PREFIX

# How many of the PRs that were closed or changed last are looked at.
_PULLS_FOR_A_PUSH = 300
_PULLS_FOR_A_SWEEP = 100


class Wish(Struct, frozen=True):
    """One label of one merged PR."""

    pull: PullRequest
    target: str


def wishes_of(pulls: Sequence[PullRequest]) -> list[Wish]:
    labels = ((pull, TRIGGER_LABEL.fullmatch(label)) for pull in pulls if pull.merged for label in pull.labels)
    return [Wish(pull, label[1]) for pull, label in labels if label]


def pushed_wishes(engine: Engine, forge: Forge, event: Event, branch: str) -> list[Wish]:
    """The pushed commits come from git, because one push can bring several PRs and the payload's list is cut."""
    repo = engine.workspace.repo
    engine.fork.tip(branch)
    before, after = (repo.find(f"{event.get(key)}^{{commit}}") for key in ("before", "after"))
    if after is None:
        raise UsageError("event", f"The pushed commit is no longer on {branch}, so nothing was backported.")
    pushed = repo.shas("--first-parent", "--reverse", after, f"^{before}") if before else [after]
    pulls = {pull.merge_commit: pull for pull in forge.merged_pulls("", branch, most=_PULLS_FOR_A_PUSH)}
    return wishes_of([pulls[sha] for sha in pushed if sha in pulls])


def unmet_wishes(engine: Engine, forge: Forge) -> list[Wish]:
    """No push tells of a label that came after the merge, of a merge that said [skip ci], or of another branch."""
    branches = [name for name in engine.fork.listing.branches if not name.startswith(BRANCH_PREFIX)]
    if len(branches) < 2:
        return []
    wishes = wishes_of(forge.merged_pulls("", most=_PULLS_FOR_A_SWEEP))
    wishes = [wish for wish in wishes if wish.target in branches and wish.pull.base in branches]
    if not wishes:
        return []
    pulls = forge.open_pulls() + forge.closed_backports(min(wish.pull.merged_at or "" for wish in wishes))
    return [wish for wish in wishes if _is_pending(engine, wish, pulls)]


def plan_wishes(engine: Engine, wishes: Sequence[Wish]) -> tuple[list[Plan], list[UsageError]]:
    """The plans, and the labels' mistakes. One of those does not hold up the other backports."""

    def route(wish: Wish) -> tuple[str, str]:
        return wish.pull.base, wish.target

    plans, mistakes = [], []
    for _, group in groupby(sorted(wishes, key=route), key=route):
        alone: dict[int, Plan] = {}
        for wish in group:
            try:
                (alone[wish.pull.number],) = engine.plan(own_pull_request(wish.pull, (wish.target,), Options()))
            except UsageError as error:
                label = f"backport {wish.target}"
                mistakes.append(UsageError(error.code, f"The label {label!r} of #{wish.pull.number}: {error.message}"))
        plans += _with_stacks_bundled(engine, alone)
    return plans, mistakes


def own_pull_request(pull: PullRequest, targets: tuple[str, ...], options: Options) -> Request:
    return Request(prs=(str(pull.number),), targets=targets, options=options, source=pull.base)


def _is_pending(engine: Engine, wish: Wish, pulls: Sequence[PullRequest]) -> bool:
    source = engine.workspace.source(wish.pull.base)
    sha = wish.pull.merge_commit
    if sha is None or source.repo.merge_base(sha, source.upstream.tip) != sha:
        return False
    commit = source.repo.commit(sha)
    ledger = Ledger(engine.fork, source, wish.target, [commit]).with_pulls(pulls)
    return ledger.entry(commit).state == State.PENDING


def _with_stacks_bundled(engine: Engine, alone: dict[int, Plan]) -> list[Plan]:
    """PRs that need one another go into one bundle, since each but the first would conflict alone."""
    owners = {commit.sha: number for number, plan in alone.items() for commit in plan.commits}
    stacked: set[int] = set()
    for number, plan in alone.items():
        if needed := {owners[commit.sha] for commit in plan.needs if commit.sha in owners}:
            stacked |= needed | {number}
    plans = [plan for number, plan in alone.items() if number not in stacked]
    if stacked:
        first = alone[min(stacked)]
        options = replace(first.options, bundle=True)
        prs = tuple(map(str, sorted(stacked)))
        plans += engine.plan(Request(prs=prs, targets=(first.target,), options=options, source=first.source))
    return plans
