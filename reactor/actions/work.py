"""All that an event asks for, and the one comment that answers a command."""

import re

from msgspec import Struct, field

from reactor import limits
from reactor.engine.deciding import DecisionRequest
from reactor.forge.protocol import Forge
from reactor.model import Branch, CommitId
from reactor.plan.request import Policy, Request

REPLY_MARK = "<!-- reactor reply to "


class Reply(Struct, frozen=True):
    """The one comment that answers a command or a label. A run that is repeated edits it."""

    issue: int
    # What it answers: the id of a comment, or a label's branch.
    cause: str
    asker: str | None

    def write(self, forge: Forge, text: str, *, notifies: bool = True) -> None:
        mark = f"{REPLY_MARK}{self.cause} -->\n"
        room = limits.PR_BODY_CHARACTERS // 2
        if len(text) > room:
            text = text[:room].rpartition("\n")[0] + "\n\nThe rest was cut. The run's log has it all."
        is_a_person = self.asker is not None and re.fullmatch(r"[\w.-]+", self.asker) is not None
        body = f"{mark}@{self.asker}\n\n{text}" if notifies and is_a_person else mark + text
        # Anyone can type the mark, so the author counts too.
        marked = (each for each in forge.comments(self.issue) if each.body.replace("\r", "").startswith(mark))
        earlier = next((each for each in marked if each.by_bot or each.author == forge.own_login()), None)
        if earlier is None:
            forge.add_comment(self.issue, body)
        elif earlier.body.strip() != body.strip():
            forge.edit_comment(earlier.id, body)


class LabelAnswer(Struct, frozen=True):
    """What is owed to whoever put a backport label on one of the fork's PRs."""

    reply: Reply
    target: Branch
    mistake: str | None = None

    def is_about(self, request: Request) -> bool:
        is_named = any(change.pr == self.reply.issue for change in request.changes)
        return is_named and request.source is not None and request.target == self.target


class Work(Struct):
    """Reading an event fills this in, and pushes nothing."""

    requests: list[Request] = field(default_factory=list)
    decisions: list[DecisionRequest] = field(default_factory=list)
    # The targets on which branches or PRs of Reactor's are left over.
    untidy: list[Branch] = field(default_factory=list)
    reply: Reply | None = None
    label_answers: list[LabelAnswer] = field(default_factory=list)
    # The targets that the schedule follows. None for any other event.
    scheduled: list[Branch] | None = None
    # Paragraphs of Markdown: answers, refusals, and why there is nothing to do.
    remarks: list[str] = field(default_factory=list)

    @property
    def needs_publishing(self) -> bool:
        return bool(self.requests or self.decisions or self.untidy)

    def add(self, request: Request) -> None:
        """The same changes get one run on a target, however often they are asked for."""
        if all(_subject(each) != _subject(request) for each in self.requests):
            self.requests.append(request)


def _subject(request: Request) -> tuple[Branch, str | None, set[CommitId]]:
    kind: str | None = request.policy if request.policy in (Policy.MERGE, Policy.BACKOUT) else None
    kind = request.source if request.policy == Policy.REBASE else kind
    return request.target, kind, {commit.sha for commit in request.commits}
