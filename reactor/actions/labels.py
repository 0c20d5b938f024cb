"""Finds the backports that the labels of the fork's merged PRs ask for."""

from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from reactor.actions.runner import Event
from reactor.engine.engine import Engine
from reactor.errors import UsageError
from reactor.forge.protocol import Forge, PullRequest
from reactor.model import Branch, State
from reactor.plan.request import Options, Policy, Request
from reactor.remotes.fork import BRANCH_PREFIX
from reactor.settings.schema import Settings
from reactor.workspace import Workspace

# How many of the PRs that were closed or changed last are looked at.
_PULLS_FOR_A_PUSH = 300
_PULLS_FOR_A_SWEEP = 100


class Wish(Struct, frozen=True):
    """One label of one merged PR."""

    pull: PullRequest
    label: str
    target: Branch


def wishes_of(pulls: Sequence[PullRequest], settings: Settings) -> list[Wish]:
    labels = ((pull, label) for pull in pulls if pull.merged for label in pull.labels)
    wishes = (Wish(pull, label, Branch(name)) for pull, label in labels if (name := settings.target_of_label(label)))
    return list({(wish.pull.number, wish.target): wish for wish in wishes}.values())


def pushed_wishes(workspace: Workspace, forge: Forge, event: Event, branch: Branch) -> list[Wish]:
    """The pushed commits come from git, because one push can bring several PRs and the payload's list is cut."""
    repo = workspace.repo
    workspace.fork.tip(branch)
    before, after = (repo.find(f"{event.get(key)}^{{commit}}") for key in ("before", "after"))
    if after is None:
        raise UsageError("event", f"The pushed commit is no longer on {branch}, so nothing was backported.")
    pushed = repo.shas("--first-parent", "--reverse", after, f"^{before}") if before else [after]
    pulls = {pull.merge_commit: pull for pull in forge.merged_pulls("", branch, most=_PULLS_FOR_A_PUSH)}
    return wishes_of([pulls[sha] for sha in pushed if sha in pulls], workspace.settings)


def unmet_wishes(engine: Engine, forge: Forge) -> list[Wish]:
    """No push tells of a label that came after the merge, of a merge that said [skip ci], or of another branch."""
    branches = [name for name in engine.workspace.fork.listing.branches if not name.startswith(BRANCH_PREFIX)]
    if len(branches) < 2:
        return []
    wishes = wishes_of(forge.merged_pulls("", most=_PULLS_FOR_A_SWEEP), engine.workspace.settings)
    wishes = [wish for wish in wishes if wish.target in branches and wish.pull.base in branches]
    if not wishes:
        return []
    pulls = engine.observer.pulls.proposals() + forge.closed_backports(
        min(wish.pull.merged_at or "" for wish in wishes)
    )
    return [wish for wish in wishes if _is_pending(engine, wish, pulls)]


def requests_for(
    engine: Engine, wishes: Sequence[Wish], options: Options
) -> tuple[list[Request], dict[Wish, UsageError]]:
    """The requests, and the labels' mistakes. One of those does not hold up the other backports."""

    def route(wish: Wish) -> tuple[str, str]:
        return wish.pull.base, wish.target

    requests, mistakes = [], {}
    for _, group in groupby(sorted(wishes, key=route), key=route):
        alone: list[Request] = []
        for wish in group:
            try:
                alone += own_pull_requests(engine, wish.pull, [wish.target], options)
            except UsageError as error:
                cause = f"The label {wish.label!r} of #{wish.pull.number}: {error.message}"
                mistakes[wish] = UsageError(error.code, cause)
        requests += _with_stacks_bundled(engine, alone)
    return requests, mistakes


def own_pull_requests(
    engine: Engine, pull: PullRequest, targets: Sequence[str], options: Options, *, bundle: bool = False
) -> list[Request]:
    """Asks for a merged PR of the fork itself on other branches."""
    fetched = engine.workspace.fetched_targets(targets, pull.base)
    return engine.requests.named(fetched, [str(pull.number)], (), options, bundle=bundle)


def _is_pending(engine: Engine, wish: Wish, pulls: Sequence[PullRequest]) -> bool:
    target, sha = engine.workspace.target(wish.target, wish.pull.base), wish.pull.merge_commit
    repo = target.fork.repo
    if sha is None or repo.merge_base(sha, target.source.upstream.tip) != sha:
        return False
    commit = repo.commit(sha)
    return engine.observer.history(target, [commit]).with_pulls(pulls).entry(commit).state == State.PENDING


def _with_stacks_bundled(engine: Engine, alone: Sequence[Request]) -> list[Request]:
    """PRs that need one another go into one bundle, since each but the first would conflict alone."""
    owners = {commit.sha: number for number, request in enumerate(alone) for commit in request.commits}
    stacked: set[int] = set()
    for number, request in enumerate(alone if alone[1:] else ()):
        if needed := {owners[commit.sha] for commit in engine.observer.plan(request).needs if commit.sha in owners}:
            stacked |= needed | {number}
    requests = [request for number, request in enumerate(alone) if number not in stacked]
    if changes := tuple(change for number in sorted(stacked) for change in alone[number].changes):
        requests.append(replace(alone[0], policy=Policy.BUNDLE, changes=changes))
    return requests
