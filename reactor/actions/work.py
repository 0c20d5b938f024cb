"""All that an event asks for. Planning fills it in, and pushes nothing."""

from msgspec import Struct, field

from reactor.backport.job import Job
from reactor.backport.request import Request
from reactor.forge.protocol import PullRequest
from reactor.ledger.decisions import Choice


class DecisionRequest(Struct, frozen=True):
    request: Request
    choice: Choice
    reason: str


class Reply(Struct, frozen=True):
    """The one status comment that answers a command."""

    issue: int
    command: int
    comment: int


class Work(Struct):
    jobs: list[Job] = field(default_factory=list)
    decisions: list[DecisionRequest] = field(default_factory=list)
    # Reactor's own PRs whose change the target has by now, and the branches of its merged ones, with their tips.
    arrived: list[PullRequest] = field(default_factory=list)
    merged_branches: dict[str, str] = field(default_factory=dict)
    # For a schedule: the branches that were counted as ready, and for each target how many of them may become drafts.
    counted_ready: list[str] = field(default_factory=list)
    spare_drafts: dict[str, int] = field(default_factory=dict)
    reply: Reply | None = None
    # Paragraphs of Markdown: answers, refusals, and why there is nothing to do.
    remarks: list[str] = field(default_factory=list)

    @property
    def needs_publishing(self) -> bool:
        return bool(self.jobs or self.decisions or self.arrived or self.merged_branches)
