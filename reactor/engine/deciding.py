"""`defer` and `wont-port`: looks the changes up, and has each decision published."""

from reactor.engine.engine import Engine
from reactor.errors import UsageError
from reactor.ledger.decisions import Choice
from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import full_ledger
from reactor.model import Change, Commit, State
from reactor.plan.request import Request, check_note
from reactor.publish.decisions import Decided, DecisionPublisher, held_up_reason
from reactor.status.blockers import held_up_by


def decide(
    engine: Engine, request: Request, choice: Choice, reason: str, *, and_blocked: bool = False
) -> list[Decided]:
    reason = " ".join(reason.split())
    check_note(reason, "--reason")
    if not reason and choice != Choice.NONE:
        raise UsageError("no-reason", "A decision needs its reason.", remedy="Give one with --reason.")
    source = engine.workspace.source()
    targets = engine.workspace.fetched_targets(request.targets)
    changes = engine.planner().changes_named(request.prs, request.commits)
    commits = [commit for change in changes for commit in change.commits]
    ledgers = [Ledger(engine.fork, source, target, commits) for target in targets]
    pairs = [(ledger, change) for ledger in ledgers for change in changes]
    for ledger, change in pairs:
        entries = [ledger.entry(commit) for commit in change.commits]
        has_landed = all(entry.state == State.LANDED and entry.evidence and entry.evidence.sure for entry in entries)
        if has_landed and choice != Choice.NONE:
            raise UsageError("landed", f"{change.name} has landed on {ledger.target}.", remedy="Revert it there first.")
    publisher = DecisionPublisher(engine.wording(), engine.commit_writer(), engine.deliverer(), engine.flags())
    decisions = []
    for ledger, change in pairs:
        blocked = _blocked_by(engine, ledger.target, change, choice) if and_blocked else []
        decisions.append(publisher.publish(ledger, change, blocked, choice, reason, request.options))
    return decisions


def _blocked_by(engine: Engine, target: str, change: Change, choice: Choice) -> list[Commit]:
    (ledger,) = full_ledger(engine.fork, engine.workspace.source(), [target])
    if choice != Choice.NONE:
        blocked = held_up_by(ledger, *change.commits, use_rules=engine.settings.resolver.builtin)
        return [commit for commit in blocked if ledger.entry(commit).state != State.WONT_PORT]
    decided = (entry for entry in ledger.entries if entry.state.is_decided)
    along = held_up_reason(change)
    return [entry.commit for entry in decided if entry.evidence and entry.evidence.reason.startswith(along)]
