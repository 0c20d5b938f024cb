"""Records a decision about upstream changes, as a PR of its own."""

import shlex
from collections.abc import Sequence

from msgspec import Struct

from reactor.git.repo import Repo
from reactor.ledger.decisions import STATE_OF_CHOICE, Choice, Decision
from reactor.ledger.ledger import Ledger
from reactor.model import Blob, Branch, Change, Commit, CommitId, TreeId
from reactor.plan.marker import Marker
from reactor.plan.plan import branch_name, short_name
from reactor.plan.request import Options
from reactor.publish.commits import CommitWriter
from reactor.publish.delivery import Deliverer, Delivery, Proposal
from reactor.publish.pull_text import PullText, with_footer
from reactor.publish.wording import Wording
from reactor.render.commands import for_the_record
from reactor.render.revisions import Revision, Verb
from reactor.render.text import bare_subject

_VERBS = {Choice.DEFER: Verb.DEFER, Choice.WONT_PORT: Verb.WONT_PORT, Choice.NONE: Verb.UNDO}


class Decided(Struct, frozen=True):
    target: str
    change: Change
    choice: Choice
    branch: Branch
    # The commits that are decided along with it, because it holds them up.
    blocked: tuple[Commit, ...] = ()
    # Both are empty where the target says so already.
    delivery: Delivery = Delivery()
    text: PullText | None = None


class DecisionPublisher:
    def __init__(self, wording: Wording, commits: CommitWriter, deliverer: Deliverer, flags: Sequence[str]) -> None:
        """`flags` are the options by which a command names the source."""
        self._wording = wording
        self._commits = commits
        self._deliverer = deliverer
        self._flags = flags

    def publish(
        self,
        ledger: Ledger,
        change: Change,
        blocked: Sequence[Commit],
        choice: Choice,
        reason: str,
        options: Options,
    ) -> Decided:
        wording = self._wording
        branch = branch_name(ledger.target, f"decision-{short_name(change)}")
        decisions = _decisions(ledger, change, blocked, choice, reason)
        tree = _tree_with(ledger.source.repo, ledger.tree, decisions)
        if tree == ledger.tree:
            return Decided(ledger.target, change, choice, branch)
        revisions = [Revision(_VERBS[choice], decision.commit) for decision in decisions]
        subject = wording.harmless(bare_subject(change.title or change.commits[0].subject))
        title = wording.prefixed(f"[{_VERBS[choice]}] '{subject}'")
        variables = {
            "state": STATE_OF_CHOICE[choice],
            "target": ledger.target,
            "source": wording.address(change.pr, change.commits[0]),
            "reason": wording.harmless(reason),
            "selector": shlex.join([*change.selector.split(), *for_the_record(self._flags)]),
            "blocked": [wording.link(commit.pr, commit) for commit in blocked],
        }
        message = wording.templates.render("decision.txt.j2", **variables, title=title, revisions=revisions)
        text = with_footer(title, wording.templates.render("decision.md.j2", **variables), revisions, Marker())
        base = CommitId(ledger.tip)
        commit = self._commits.write(tree, [base], message)
        proposal = Proposal(target=Branch(ledger.target), base=base, branch=branch, commits=(commit,), text=text)
        delivery = self._deliverer.deliver(proposal, options)
        return Decided(ledger.target, change, choice, branch, tuple(blocked), delivery, text)


def held_up_reason(change: Change) -> str:
    """How the reason begins for a commit that was decided along with this change."""
    return f"It needs {change.name}."


def _decisions(
    ledger: Ledger, change: Change, blocked: Sequence[Commit], choice: Choice, reason: str
) -> list[Decision]:
    commits = list(change.commits)
    if choice == Choice.NONE:
        commits = [commit for commit in commits if ledger.entry(commit).state.is_decided]
    along = f"{held_up_reason(change)} {reason}".strip()
    return [
        *(Decision(decision=choice, commit=commit.sha, pr=change.pr, reason=reason) for commit in commits),
        *(Decision(decision=choice, commit=commit.sha, pr=commit.pr, reason=along) for commit in blocked),
    ]


def _tree_with(repo: Repo, tree: str, decisions: Sequence[Decision]) -> TreeId:
    edits: dict[str, Blob | None] = {}
    for decision in decisions:
        # A decision that only a revision line records has no file to delete, so a file has to outweigh it.
        deletes = decision.decision == Choice.NONE and repo.files(tree, decision.path)
        edits[decision.path] = None if deletes else Blob("100644", repo.write_blob(decision.to_toml()))
    return repo.edit_tree(tree, edits)
