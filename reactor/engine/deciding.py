"""`defer` and `wont-port`: records decisions about upstream changes, each in a PR of its own."""

import shlex
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from reactor.engine.engine import Engine
from reactor.engine.requests import changes_of
from reactor.engine.result import Delivery
from reactor.errors import UsageError
from reactor.gate.report import Report, Verdict
from reactor.git.repo import Repo
from reactor.ledger.decisions import STATE_OF_CHOICE, Choice, Decision, decisions_at
from reactor.ledger.entry import Detail
from reactor.ledger.ledger import Ledger
from reactor.ledger.stored_text import is_reason_for_waiting_on
from reactor.model import Blob, Branch, Change, Commit, State, TreeId
from reactor.plan.plan import PickPlan
from reactor.plan.request import Options, Policy, check_note
from reactor.plan.series import Series
from reactor.pulls.case import Proposal
from reactor.pulls.decide import PlanAgain
from reactor.pulls.marker import Marker
from reactor.pulls.read import branch_name, short_name
from reactor.pulls.text import PullText, with_footer
from reactor.render.commands import for_the_record
from reactor.render.revisions import Revision, Verb
from reactor.render.text import bare_subject
from reactor.status.blockers import held_up_by
from reactor.workspace import Target

_VERBS = {Choice.DEFER: Verb.DEFER, Choice.WONT_PORT: Verb.WONT_PORT, Choice.NONE: Verb.UNDO}


class DecisionRequest(Struct, frozen=True, kw_only=True):
    """Asks to defer or refuse changes, or to take that back."""

    choice: Choice
    reason: str
    prs: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    # The commits that a change holds up are decided along with it.
    and_blocked: bool = False


class Decided(Struct, frozen=True):
    target: Branch
    change: Change
    choice: Choice
    branch: Branch
    # The commits that are decided along with it, because it holds them up.
    blocked: tuple[Commit, ...] = ()
    # Both are empty where the target says so already.
    delivery: Delivery = Delivery()
    text: PullText | None = None


def record_decisions(engine: Engine, asked: DecisionRequest, options: Options) -> list[Decided]:
    asked = replace(asked, reason=" ".join(asked.reason.split()))
    check_note(asked.reason, "--reason")
    if not asked.reason and asked.choice != Choice.NONE:
        raise UsageError("no-reason", "A decision needs its reason.", remedy="Give one with --reason.")
    targets = engine.workspace.fetched_targets(asked.targets)
    pairs = [(target, change) for target in targets for change in changes_of(target, asked.prs, asked.commits)]
    for target, change in pairs:
        _check_effect(engine.observer.history_with_squashes(target, change.commits), change, asked.choice)
    return [_record(engine, target, change, asked, options) for target, change in pairs]


def _check_effect(ledger: Ledger, change: Change, choice: Choice) -> None:
    """Raises for a decision that would leave the change's state as it is."""
    entries = list(map(ledger.entry, change.commits))
    if choice != Choice.NONE and all(entry.state == State.LANDED and not entry.is_in_doubt for entry in entries):
        remedy = "To take it out, use `reactor backout`."
        raise UsageError("landed", f"{change.name} has landed on {ledger.target}.", remedy=remedy)
    for entry in entries if choice == Choice.NONE else ():
        if entry.state.is_decided and entry.evidence and entry.evidence.detail == Detail.WITH_RELAND:
            cause = f"{change.name} is {entry.state} on {ledger.target} only because {entry.evidence.reason}."
            raise UsageError("usage", cause, remedy="Undo the decision about the reland.")


def _record(engine: Engine, target: Target, change: Change, asked: DecisionRequest, options: Options) -> Decided:
    repo, choice = target.fork.repo, asked.choice
    ledger = engine.observer.history_with_squashes(target, change.commits)
    branch = branch_name(target.name, f"decision-{short_name(change)}")
    blocked = _blocked_by(engine, target, change, choice) if asked.and_blocked else []
    decisions = _decisions(ledger, change, blocked, asked)
    tree = _tree_with(repo, ledger.tree, decisions)
    if tree == ledger.tree:
        return Decided(target.name, change, choice, branch)
    wording = engine.publisher.wording(target)
    revisions = [Revision(_VERBS[choice], decision.commit) for decision in decisions]
    subject = wording.harmless(bare_subject(change.title or change.commits[0].subject))
    title = wording.prefixed(f"[{_VERBS[choice]}] '{subject}'")
    variables = {
        "state": STATE_OF_CHOICE[choice],
        "target": target.name,
        "source": wording.address(change.pr, change.commits[0]),
        "reason": wording.harmless(asked.reason),
        "selector": shlex.join([*change.selector.split(), *for_the_record(target.flags)]),
        "blocked": [wording.link(commit.pr, commit) for commit in blocked],
    }
    message = wording.templates.render("decision.txt.j2", **variables, title=title, revisions=revisions)
    text = with_footer(
        title, wording.templates.render("decision.md.j2", **variables), list(map(str, revisions)), Marker()
    )
    request = engine.requests.new(target, Policy.WHOLE, (), options)
    request = replace(request, lease=engine.observer.pulls.at(target.name, branch).lease)
    plan = PickPlan(request=request, base=ledger.tip, base_tree=ledger.tree, steps=())
    proposal = Proposal(
        plan=plan,
        series=Series((), tree),
        report=Report(Verdict.SKIPPED),
        commits=(repo.commit(engine.publisher.commit_writer(target).write(tree, [ledger.tip], message)),),
        marker=text.marker,
        describe=lambda warnings, marker, commits: text,
    )
    ruled = engine.publisher.rule(proposal, engine.publisher.world(plan))
    assert not isinstance(ruled, PlanAgain), "the plan and the world are of one look"
    ruling, delivery = ruled
    if ruling.error:
        raise ruling.error
    return Decided(target.name, change, choice, branch, tuple(blocked), delivery, text)


def _blocked_by(engine: Engine, target: Target, change: Change, choice: Choice) -> list[Commit]:
    ledger = engine.observer.ledger(target)
    if choice != Choice.NONE:
        blocked = held_up_by(ledger, *change.commits, use_rules=target.settings.resolver.builtin)
        return [commit for commit in blocked if ledger.entry(commit).state != State.WONT_PORT]
    along = {each.commit for each in decisions_at(ledger.source.repo, ledger.tip).values() if _is_along(each, change)}
    return [entry.commit for entry in ledger.entries if entry.state.is_decided and entry.commit.sha in along]


def _is_along(decision: Decision, change: Change) -> bool:
    if decision.along_with:
        return decision.along_with == change.sha
    return is_reason_for_waiting_on(decision.reason, change.name)


def _decisions(ledger: Ledger, change: Change, blocked: Sequence[Commit], asked: DecisionRequest) -> list[Decision]:
    choice, commits = asked.choice, list(change.commits)
    if choice == Choice.NONE:
        commits = [commit for commit in commits if ledger.entry(commit).state.is_decided]
    along = f"It needs {change.name}. {asked.reason}".strip()
    return [
        *(Decision(decision=choice, commit=commit.sha, pr=change.pr, reason=asked.reason) for commit in commits),
        *(
            Decision(decision=choice, commit=commit.sha, pr=commit.pr, reason=along, along_with=change.sha)
            for commit in blocked
        ),
    ]


def _tree_with(repo: Repo, tree: TreeId, decisions: Sequence[Decision]) -> TreeId:
    edits: dict[str, Blob | None] = {}
    for decision in decisions:
        # A decision that only a revision line records has no file to delete, so a file has to outweigh it.
        deletes = decision.decision == Choice.NONE and repo.files(tree, decision.path)
        edits[decision.path] = None if deletes else Blob("100644", repo.write_blob(decision.to_toml()))
    return repo.edit_tree(tree, edits)
