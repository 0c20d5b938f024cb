"""All that an event asks for. Planning fills it in, and pushes nothing."""

from msgspec import Struct, field

from reactor.actions.reply import Reply
from reactor.engine.run import Run
from reactor.engine.upkeep import Closing
from reactor.ledger.decisions import Choice
from reactor.plan.plan import Plan
from reactor.plan.queue import Room
from reactor.plan.request import Request


class DecisionRequest(Struct, frozen=True):
    request: Request
    choice: Choice
    reason: str


class Job(Struct, frozen=True):
    run: Run
    # The schedule chose it, and expects a draft or a ready PR. None where no limit applies.
    queued_as_draft: bool | None = None
    # Its PR is open already, and takes a draft's place in the queue.
    holds_a_draft: bool = False


class Refused(Struct, frozen=True):
    """A plan that cannot even start, such as one whose branch holds a person's work."""

    plan: Plan
    code: str
    message: str


class Work(Struct):
    jobs: list[Job] = field(default_factory=list)
    refused: list[Refused] = field(default_factory=list)
    decisions: list[DecisionRequest] = field(default_factory=list)
    to_close: list[Closing] = field(default_factory=list)
    # The branches of Reactor's merged PRs, with their tips.
    merged_branches: dict[str, str] = field(default_factory=dict)
    # For a schedule, by target.
    room: dict[str, Room] = field(default_factory=dict)
    reply: Reply | None = None
    # Paragraphs of Markdown: answers, refusals, and why there is nothing to do.
    remarks: list[str] = field(default_factory=list)

    @property
    def needs_publishing(self) -> bool:
        return bool(self.jobs or self.refused or self.decisions or self.to_close or self.merged_branches)

    def add(self, job: Job) -> None:
        """One branch gets one job, however often it is asked for."""
        if all(each.run.plan.branch != job.run.plan.branch for each in self.jobs):
            self.jobs.append(job)
