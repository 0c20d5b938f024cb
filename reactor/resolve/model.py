"""Hands a pick to a language model, within a budget for the pick and one for the run."""

from msgspec.structs import replace

from reactor.model import Progress
from reactor.pick.picker import Picker
from reactor.remotes.fork import Fork
from reactor.render.text import plural, some
from reactor.resolve.brief import write_brief
from reactor.resolve.checking import Permissions, checked_answer, may_edit
from reactor.resolve.editor import TreeEditor
from reactor.resolve.providers import Conversation, Cost, find_endpoint
from reactor.resolve.resolution import Answer, Confidence, Resolution, ResolvedBy, Task
from reactor.settings.schema import ResolverSettings


class ModelResolver:
    by = ResolvedBy.MODEL

    def __init__(self, fork: Fork, settings: ResolverSettings, progress: Progress) -> None:
        self.rounds = settings.rounds or 2
        self._fork = fork
        self._settings = settings
        self._progress = progress
        self._run_cost = Cost()
        self._pick_costs: dict[tuple[str, str], Cost] = {}
        self._lasting_failure: str | None = None

    def resolve(self, picker: Picker, task: Task) -> Answer:
        settings = self._settings
        endpoint = find_endpoint(settings)
        pick = (task.target, task.commit.sha)
        spent = self._pick_costs.get(pick, Cost())
        if self._lasting_failure:
            return Answer(complaint=f"resolver.model was not asked: earlier in this run it {self._lasting_failure}")
        if bound := self._reached_bound(spent):
            return Answer(complaint=f"resolver.model was not asked, because {bound} is used up.")

        again = f", round {task.round}" if task.round > 1 else ""
        self._progress(f"Asking {settings.model} about {task.commit.name}{again}")
        from reactor.resolve.agent import converse  # Its libraries take seconds to import.

        self._fork.complete(task.merge.tree)
        patterns = may_edit(settings, self.by)
        editor = TreeEditor(picker, task, Permissions(picker.repo, task, patterns))
        brief = write_brief(picker, task, patterns, has_tools=True)
        conversation = converse(endpoint, brief, editor, self._allowance(spent))
        self._run_cost += conversation.cost
        spent = self._pick_costs[pick] = spent + conversation.cost
        if conversation.is_hopeless:
            self._lasting_failure = conversation.failure
        return checked_answer(picker, task, self._answer(task, editor, conversation, spent), settings)

    def _allowance(self, spent: Cost) -> Cost:
        settings, run = self._settings, self._run_cost
        return Cost(
            requests=min(settings.max_requests - spent.requests, settings.run_max_requests - run.requests),
            tokens=min(settings.max_tokens - spent.tokens, settings.run_max_tokens - run.tokens),
            seconds=min(settings.timeout - spent.seconds, settings.run_timeout - run.seconds),
        )

    def _reached_bound(self, spent: Cost) -> str | None:
        settings, run = self._settings, self._run_cost
        bounds = (
            ("run_max_requests", settings.run_max_requests, run.requests),
            ("run_max_tokens", settings.run_max_tokens, run.tokens),
            ("run_timeout", settings.run_timeout, run.seconds),
            ("max_requests", settings.max_requests, spent.requests),
            ("max_tokens", settings.max_tokens, spent.tokens),
            ("timeout", settings.timeout, spent.seconds),
        )
        return next((f"resolver.{name} ({most:.12g})" for name, most, used in bounds if used >= most), None)

    def _answer(self, task: Task, editor: TreeEditor, conversation: Conversation, spent: Cost) -> Answer:
        usage = (
            f"{self._settings.model}: {plural(spent.requests, 'request')}, "
            f"{spent.tokens:,} tokens, {spent.seconds:.0f} s"
        )
        if conversation.ran_out and editor.has_finished_work:
            reason = "Its budget ended before it had checked its work."
            conversation = replace(conversation, confidence=Confidence.UNSURE, reason=reason, failure=None)
        unexplained = [path for path in editor.changed_tests() if not conversation.file_reasons.get(path)]
        if unexplained and conversation.confidence == Confidence.SURE:
            reason = f"It changed the test {some(unexplained)}, and did not say why."
            conversation = replace(conversation, confidence=Confidence.UNSURE, reason=reason)
        if conversation.failure:
            bound = self._reached_bound(spent)
            remedy = f" {bound} is used up." if bound else ""
            return Answer(complaint=f"resolver.model {conversation.failure}{remedy}", usage=usage)
        if conversation.confidence == Confidence.DECLINED:
            complaint = f"resolver.model declined: {conversation.reason}"
            return Answer(complaint=complaint, confidence=Confidence.DECLINED, usage=usage)

        conflicted = {conflict.path for conflict in task.merge.conflicts}
        earlier = {each.path: each.reason for each in task.last_edits if each.blob == editor.edits.get(each.path)}
        resolutions = []
        for path, blob in editor.edits.items():
            verb = "Resolved" if path in conflicted else "Repaired" if task.is_repair else "Edited"
            action = f"{verb} by {self._settings.model}, which was {conversation.confidence}."
            reason = conversation.file_reasons.get(path) or earlier.get(path) or conversation.reason
            resolutions.append(Resolution(path, blob, ResolvedBy.MODEL, action, reason))
        left = sorted(conflicted - editor.edits.keys())
        unfinished = None
        if left:
            unfinished = f"resolver.model did not resolve {some(left)}: {conversation.reason}"
        elif not resolutions:
            unfinished = f"resolver.model changed nothing: {conversation.reason}"
        doubt = conversation.reason if conversation.confidence == Confidence.UNSURE else None
        return Answer(tuple(resolutions), unfinished, conversation.confidence, usage, doubt)
