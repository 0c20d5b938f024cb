"""From an event to its work. It writes no commit; on the forge it only answers commands and stops stale auto-merges."""

from collections.abc import Sequence, Set
from functools import cache

from reactor import limits
from reactor.actions.comments import read_comment
from reactor.actions.labels import Wish, pushed_wishes, requests_for, unmet_wishes, wishes_of
from reactor.actions.queue import Queue
from reactor.actions.runner import Event
from reactor.actions.work import LabelAnswer, Reply, Work
from reactor.engine.attempts import FailedAttempts
from reactor.engine.engine import Engine
from reactor.engine.upkeep import Upkeep, leftovers
from reactor.errors import ReactorError, UsageError
from reactor.forge.protocol import BRANCH_PREFIX, Forge
from reactor.model import Branch
from reactor.plan.request import Options, Request
from reactor.storage import digest
from reactor.workspace import Workspace

_SCHEDULES = ("schedule", "repository_dispatch", "workflow_dispatch")
# They say no more than that CI may have finished.
_WAKE_UPS = ("workflow_run", "status", "check_suite", "check_run")
_TRIGGERS = (*_SCHEDULES, "issue_comment", "push", "pull_request", *_WAKE_UPS)


def forge_of(workspace: Workspace) -> Forge:
    if workspace.fork.forge is None:
        no_forge = UsageError("token", "This needs the fork on a forge, and a token.", remedy="Check --remote.")
        raise workspace.fork.no_token_error() or no_forge
    return workspace.fork.forge


class EventReader:
    def __init__(
        self, engine: Engine, event: Event, targets: Sequence[str], options: Options, *, in_phases: bool = False
    ) -> None:
        """`targets` and `options` are the command line's. `in_phases`, this is the only look at the queue."""
        if event.name not in _TRIGGERS:
            raise UsageError(
                "event", f"Reactor does not handle {event.name} events. It handles {', '.join(_TRIGGERS)}."
            )
        self.work = Work()
        self.errors: list[ReactorError] = []
        self._engine = engine
        self._forge = forge_of(engine.workspace)
        self._event = event
        self._options = options
        self._in_phases = in_phases
        holder = "inputs" if event.name == "workflow_dispatch" else "client_payload"
        self._prs = event.words(f"{holder}.pr", f"{holder}.prs")
        self._targets = event.words(f"{holder}.target", f"{holder}.targets") or tuple(targets)

    def read(self) -> Work:
        try:
            self._read()
        except ReactorError as error:
            if not self.work.reply:
                raise
            self.errors.append(error)
        return self.work

    def queued(self, name: Branch, tried: Set[str] = frozenset()) -> list[Request]:
        """What the schedule takes next on a target, in the room that there is now."""
        queue = Queue(self._engine, self._engine.workspace.target(name), self._options)
        requests = queue.choose(tried, with_spares=self._in_phases)
        self._remark(queue.remarks)
        return requests

    def kept_up(self, name: Branch, *, renews_drafts: bool = False) -> list[Request]:
        """What Reactor's open PRs into a target need."""
        upkeep = Upkeep(self._engine, name, self._options, renews_drafts=renews_drafts)
        requests = upkeep.requests()
        self._remark(upkeep.remarks)
        return requests

    def _read(self) -> None:
        name, engine = self._event.name, self._engine
        if name == "issue_comment":
            self._add(read_comment(engine, self._forge, self._event, self.work, self._targets, self._options))
        elif name == "push":
            self._read_push()
        elif name == "pull_request":
            pull = self._forge.pull(self._event.need("pull_request.number", int))
            self._add_wishes(wishes_of([pull] if pull else [], engine.workspace.settings))
        elif name in _WAKE_UPS:
            self._keep_up(renews_drafts=False)
        elif self._prs:
            targets = engine.workspace.fetched_targets(self._targets)
            self._add(engine.requests.named(targets, self._prs, (), self._options, bundle=False))
        else:
            self._read_schedule()

    def _read_push(self) -> None:
        ref = self._event.need("ref", str)
        branch = Branch(ref.removeprefix("refs/heads/"))
        if branch == ref or self._event.get("deleted") or branch.startswith(BRANCH_PREFIX):
            return
        if self._engine.workspace.fork.own_branches(branch):
            self._keep_up(renews_drafts=False)
        self._add_wishes(pushed_wishes(self._engine.workspace, self._forge, self._event, branch))

    def _read_schedule(self) -> None:
        engine, work = self._engine, self.work
        targets = engine.workspace.fetched_targets(self._existing_targets() or self._targets)
        work.scheduled = [target.name for target in targets]
        for target in targets:
            engine.observer.ledger(target)  # If upstream cannot be read, nothing is done at all.
        self._keep_up(renews_drafts=True)
        for target in targets:
            if leftovers(engine.observer, target):
                work.untidy.append(target.name)
            most = max(0, limits.MATRIX_JOBS - len(work.requests)) if self._in_phases else None
            self._add(self.queued(target.name)[:most])
        self._add_wishes(unmet_wishes(engine, self._forge))

    def _existing_targets(self) -> list[Branch]:
        """A branch that was deleted and is still in `targets` is an error, but one that stops no other."""
        workspace, names = self._engine.workspace, []
        for name in workspace.target_names(self._targets):
            try:
                workspace.fork.tip(name)
                names.append(name)
            except UsageError as error:
                self.errors.append(error)
        return names

    def _keep_up(self, *, renews_drafts: bool) -> None:
        for name in self._engine.observer.pulls.targets():
            if name in self._targets or not self._targets:
                self.work.requests += self.kept_up(name, renews_drafts=renews_drafts)

    def _add_wishes(self, wishes: Sequence[Wish]) -> None:
        requests, mistakes = requests_for(self._engine, wishes, self._options)
        if self.work.scheduled is not None:
            attempts = cache(lambda name: FailedAttempts(self._engine.workspace.target(name)))
            requests = [each for each in requests if not attempts(each.target).would_repeat(each, each.changes[0].sha)]
        self.errors += mistakes.values()
        self._add(requests)
        for wish in () if self._options.is_rehearsal else wishes:
            is_just_labelled = self._event.get("label.name") == wish.label
            asker = (self._event.get("sender.login") if is_just_labelled else None) or wish.pull.author
            reply = Reply(wish.pull.number, f"label {digest(wish.target)}", asker)
            self.work.label_answers.append(
                LabelAnswer(reply, wish.target, mistakes[wish].message if wish in mistakes else None)
            )

    def _add(self, requests: Sequence[Request]) -> None:
        for request in requests:
            self.work.add(request)

    def _remark(self, remarks: Sequence[str]) -> None:
        self.work.remarks += [remark for remark in dict.fromkeys(remarks) if remark not in self.work.remarks]
