"""Records a decision about an upstream change, as a PR of its own."""

from collections.abc import Sequence

from msgspec import Struct

from reactor.backport.delivery import Delivery, Proposal, deliver
from reactor.backport.job import branch_name, short_name
from reactor.backport.marker import Marker
from reactor.backport.message import source_of, titled, upstream_text, write_commit
from reactor.backport.plan import fetched_targets, requested_changes
from reactor.backport.pull_text import PullText, with_footer
from reactor.backport.request import Request, check_note
from reactor.errors import UsageError
from reactor.ledger.decisions import STATE_OF_CHOICE, Choice, Decision
from reactor.ledger.ledger import Ledger
from reactor.model import Blob, Change
from reactor.render.revisions import Revision, Verb
from reactor.render.text import bare_subject
from reactor.workspace import Workspace

_VERBS: dict[Choice, Verb] = {"defer": "Defer", "wont-port": "WontPort", "none": "Undo"}


class Decided(Struct, frozen=True):
    target: str
    change: Change
    choice: Choice
    branch: str
    # Both are empty where the target says so already.
    delivery: Delivery = Delivery()
    text: PullText | None = None


def decide(workspace: Workspace, request: Request, choice: Choice, reason: str) -> list[Decided]:
    """The choice "none" takes an earlier decision back."""
    reason = " ".join(reason.split())
    check_note(reason, "--reason")
    if not reason and choice != "none":
        raise UsageError("no-reason", "A decision needs its reason. Give one with --reason.")
    targets = fetched_targets(workspace, request.targets)
    changes = requested_changes(workspace, request.prs, request.commits)
    ledgers = [
        Ledger(workspace.fork, workspace.source(), target, [c for change in changes for c in change.commits])
        for target in targets
    ]
    pairs = [(ledger, change) for ledger in ledgers for change in changes]
    for ledger, change in pairs:
        if choice != "none" and all(ledger.entry(commit).state == "landed" for commit in change.commits):
            raise UsageError("landed", f"{change.name} has landed on {ledger.target}. Revert it there first.")
    return [_propose(workspace, request, ledger, change, choice, reason) for ledger, change in pairs]


def _propose(
    workspace: Workspace, request: Request, ledger: Ledger, change: Change, choice: Choice, reason: str
) -> Decided:
    branch = branch_name(ledger.target, f"decision-{short_name(change)}")
    undoable = [commit for commit in change.commits if ledger.entry(commit).state in ("deferred", "wont-port")]
    decisions = [
        Decision(decision=choice, commit=commit.sha, pr=change.pr, reason=reason)
        for commit in (undoable if choice == "none" else change.commits)
    ]
    tree = _tree_with(workspace, ledger.tree, decisions)
    if tree == ledger.tree:
        return Decided(ledger.target, change, choice, branch)
    revisions = [Revision(_VERBS[choice], decision.commit) for decision in decisions]
    subject = upstream_text(workspace, bare_subject(change.title or change.commits[0].subject))
    title = titled(workspace, f"[{_VERBS[choice]}] '{subject}'")
    variables = {
        "state": STATE_OF_CHOICE[choice],
        "target": ledger.target,
        "source": source_of(workspace, change.pr, change.commits[0]),
        "reason": upstream_text(workspace, reason),
        "selector": change.selector,
    }
    message = workspace.templates.render("decision.txt.j2", **variables, title=title, revisions=revisions)
    text = with_footer(title, workspace.templates.render("decision.md.j2", **variables), revisions, Marker())
    commit = write_commit(workspace, tree, ledger.tip, message)
    delivery = deliver(workspace, Proposal(ledger.target, ledger.tip, branch, (commit,), text), request.options)
    return Decided(ledger.target, change, choice, branch, delivery, text)


def _tree_with(workspace: Workspace, tree: str, decisions: Sequence[Decision]) -> str:
    repo = workspace.repo
    edits: dict[str, Blob | None] = {}
    for decision in decisions:
        # A decision that only a revision line records has no file to delete, so a file has to outweigh it.
        deletes = decision.decision == "none" and repo.files(tree, decision.path)
        edits[decision.path] = None if deletes else Blob("100644", repo.write_blob(decision.to_toml()))
    return repo.edit_tree(tree, edits)
