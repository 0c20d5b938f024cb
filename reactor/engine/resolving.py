"""Takes one pick through the rules, the recorded answers, the resolvers and the fixups."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from reactor.engine.run import Recorded, Run, Tools
from reactor.git.merge import with_named_sides
from reactor.git.repo import Repo
from reactor.model import Blob, Commit, Merge, PickOutcome, Progress, TreeId
from reactor.pick.origins import builds_on
from reactor.pick.picker import Picker
from reactor.plan.series import Action, Pick
from reactor.remotes.fork import Fork
from reactor.render.text import some
from reactor.resolve.automatic import size_complaint
from reactor.resolve.checking import checked_answer
from reactor.resolve.fixups import checked_fixups, run_fixups, wanted_fixups
from reactor.resolve.resolution import Answer, Confidence, Resolution, ResolvedBy, Resolver, Task, fingerprint
from reactor.resolve.rule_cache import RuleCache
from reactor.settings.schema import Settings


class Attempt(Struct, frozen=True):
    """A picked tree with the conflicts that are left, and the answers that got it there."""

    merge: Merge
    resolutions: tuple[Resolution, ...] = ()
    answers: tuple[Answer, ...] = ()


class Resolving:
    """Answers are asked for once. `answers` and `fixups` start as the run's, and gain the new ones."""

    def __init__(
        self,
        run: Run,
        picker: Picker,
        fork: Fork,
        settings: Settings,
        rules: RuleCache,
        resolvers: Sequence[Resolver],
        tools: Tools,
        progress: Progress,
    ) -> None:
        self.answers = dict(run.answers)
        self.fixups = dict(run.fixups)
        self.wanted: list[ResolvedBy] = []
        self._run = run
        self._picker = picker
        self._repo = picker.repo
        self._fork = fork
        self._settings = settings
        self._resolvers = resolvers if run.plan.options.resolve else ()
        self._rules = rules
        self._tools = tools
        self._progress = progress

    def resolve(self, pick: Pick, merge: Merge) -> Pick:
        """The pick as taken: clean, resolved or with its conflicts."""
        records = self.answers.get(pick.key, ())
        if (
            not merge.conflicts
            and pick.key not in self._run.retries
            and not any(each.is_repair or each.by == ResolvedBy.HAND for each in records)
        ):
            return replace(pick, outcome=PickOutcome.CLEAN, tree=TreeId(merge.tree), is_taken=True)
        raw = with_named_sides(self._repo, merge) if merge.conflicts else merge
        uses_rules = self._run.plan.options.resolve and self._rules.is_enabled
        ruled = self._edited(Attempt(raw), self._rules.resolve(raw) if uses_rules else ())
        by_hand = next((record for record in records if record.by == ResolvedBy.HAND), None)
        if by_hand:
            attempt, last_round = self._replayed(pick, raw, ruled, by_hand), 0
        else:
            attempt, last_round = self._best_round(pick, raw, ruled)
        left = attempt.merge.conflicts
        complaints = [answer.complaint for answer in attempt.answers if answer.complaint]
        if uses_rules and left and (too_large := size_complaint(self._repo, attempt.merge)):
            complaints.append(too_large)
        doubts = (answer.confidence for answer in attempt.answers if answer.resolutions)
        outcome = PickOutcome.RESOLVED if attempt.resolutions else PickOutcome.CLEAN
        return replace(
            pick,
            outcome=PickOutcome.CONFLICT if left else outcome,
            tree=TreeId(attempt.merge.tree),
            is_taken=True,
            reason=f"it conflicts in {some((conflict.path for conflict in left), 3)}" if left else "",
            raw=raw,
            conflicts=left,
            resolutions=attempt.resolutions,
            confidence=Confidence.UNSURE if Confidence.UNSURE in doubts else Confidence.SURE,
            round=last_round,
            usage=next((answer.usage for answer in reversed(attempt.answers) if answer.usage), None),
            complaints=tuple(dict.fromkeys(complaints)),
        )

    def fix_up(self, pick: Pick) -> Pick:
        repo, fixups = self._repo, self._settings.fixups
        if not fixups or not wanted_fixups(fixups, (change.path for change in repo.changes(pick.before, pick.tree))):
            return pick
        record = self.fixups.get(pick.key)
        is_current = record is not None and record.question == pick.tree
        if not is_current and ResolvedBy.FIXUP in self._tools.here:
            answer = run_fixups(self._fork, fixups, pick.before, pick.tree, self._progress)
            record = self.fixups[pick.key] = record_of(repo, ResolvedBy.FIXUP, answer, pick.tree, pick.tree)
        elif not is_current:
            self.wanted.append(ResolvedBy.FIXUP)
        if record is None:
            return replace(pick, fixup_complaint="The fixups have not run.")
        edits, clashes = self._carried(record, pick.tree)
        if clashes.conflicts:
            return replace(pick, fixup_complaint="The fixups ran on other files than these, and were not run again.")
        answer = replace(record.answer, resolutions=edits)
        if record.is_untrusted:
            answer = checked_fixups(repo, pick.tree, answer)
        return replace(
            pick,
            tree=repo.edit_tree(pick.tree, _blobs(answer.resolutions)),
            raw=pick.raw or Merge(pick.tree),
            fixups=answer.resolutions,
            fixup_complaint=answer.complaint,
        )

    def task(self, pick: Pick, merge: Merge) -> Task:
        plan = self._run.plan
        retry = self._run.retries.get(pick.key)
        return Task(
            commit=pick.commit,
            target=plan.target,
            base=plan.base,
            before=pick.before,
            merge=merge,
            missing=self._missing(pick, merge),
            is_merge=pick.action == Action.MERGE,
            round=retry.round if retry else 1,
            findings=retry.findings if retry else "",
            last_try=retry.last_try if retry else None,
        )

    def _missing(self, pick: Pick, merge: Merge) -> tuple[Commit, ...]:
        plan = self._run.plan
        if pick.needs or not plan.leaves_out:
            return pick.needs or tuple(plan.unmet_needs)
        coming = {commit.sha for step in plan.steps if step.sha not in self._run.skips for commit in step.commits}
        lacking = {commit.sha: commit for commit in plan.missing if commit.sha not in coming}
        writers = builds_on(self._picker, pick.commit, merge.conflicts, among=lacking) if merge.conflicts else set()
        return tuple(commit for sha, commit in lacking.items() if sha in writers)

    def _best_round(self, pick: Pick, raw: Merge, ruled: Attempt) -> tuple[Attempt, int]:
        """The latest round that resolved everything, or else the first. Also how many rounds there have been."""
        retry = self._run.retries.get(pick.key)
        rounds = {1, *(record.round for record in self.answers.get(pick.key, ()))}
        current = retry.round if retry else 1
        failures: list[Answer] = []
        for number in sorted(rounds | {current}, reverse=True):
            # Where the rules settled everything and the gate is red, the resolvers get the conflict itself.
            is_second_opinion = not ruled.merge.conflicts and (number > 1 or not raw.conflicts)
            start = Attempt(raw) if is_second_opinion else ruled
            may_ask = number == current and (retry is not None or bool(raw.conflicts))
            attempt = self._round(pick, raw, start, number, may_ask=may_ask)
            if attempt.resolutions and not attempt.merge.conflicts:
                break
            failures = [*attempt.answers, *failures] if number > 1 else failures
        failures = [replace(answer, resolutions=()) for answer in failures]
        last = max((record.round for record in self.answers.get(pick.key, ())), default=1 if raw.conflicts else 0)
        return replace(attempt, answers=(*attempt.answers, *failures)), last

    def _round(self, pick: Pick, raw: Merge, attempt: Attempt, number: int, *, may_ask: bool) -> Attempt:
        for resolver in self._resolvers:
            if not attempt.merge.conflicts and attempt.resolutions:
                break
            question = fingerprint(pick.commit, attempt.merge)
            records = self.answers.get(pick.key, ())
            record = next((each for each in records if (each.by, each.round) == (resolver.by, number)), None)
            replayed = self._replayed(pick, raw, attempt, record) if record else attempt
            if record and (record.question == question or replayed.resolutions != attempt.resolutions):
                attempt = replayed
            elif may_ask and number <= resolver.rounds and resolver.by not in self._tools.here:
                self.wanted.append(resolver.by)
            elif may_ask and number <= resolver.rounds:
                answer = resolver.resolve(self._picker, self.task(pick, attempt.merge))
                new = record_of(self._repo, resolver.by, answer, question, pick.before)
                new = replace(new, round=number, is_repair=not raw.conflicts)
                self.answers[pick.key] = (*(each for each in records if each is not record), new)
                attempt = self._replayed(pick, raw, attempt, new)
        return attempt

    def _replayed(self, pick: Pick, raw: Merge, attempt: Attempt, record: Recorded) -> Attempt:
        if not raw.conflicts and not record.is_repair:
            # What it resolved is no conflict any more. What a person adapted elsewhere may still be needed.
            picked = {change.path for change in self._repo.changes(pick.before, raw.tree)}
            others = tuple(each for each in record.answer.resolutions if each.path not in picked)
            if record.by != ResolvedBy.HAND or not others:
                return attempt
            record = replace(record, answer=replace(record.answer, resolutions=others))
        edits, clashes = self._carried(record, pick.before)
        if clashes.conflicts and record.by != ResolvedBy.HAND:
            return attempt
        answer = replace(record.answer, resolutions=edits)
        if record.is_untrusted:
            task = Task(commit=pick.commit, target="", base=self._run.plan.base, before=pick.before, merge=raw)
            answer = checked_answer(self._picker, task, answer, self._settings.resolver)
        attempt = self._edited(replace(attempt, answers=(*attempt.answers, answer)), answer.resolutions)
        return self._with_clashes(attempt, clashes) if clashes.conflicts else attempt

    def _with_clashes(self, attempt: Attempt, clashes: Merge) -> Attempt:
        """A person's edit that no longer fits becomes a conflict, with their lines in it."""
        paths = {conflict.path for conflict in clashes.conflicts}
        marked = with_named_sides(self._repo, clashes).tree
        tree = self._repo.edit_tree(attempt.merge.tree, {path: self._repo.file(marked, path) for path in paths})
        others = tuple(conflict for conflict in attempt.merge.conflicts if conflict.path not in paths)
        resolutions = tuple(each for each in attempt.resolutions if each.path not in paths)
        return Attempt(Merge(tree, others + clashes.conflicts), resolutions, attempt.answers)

    def _carried(self, record: Recorded, tree: TreeId) -> tuple[tuple[Resolution, ...], Merge]:
        """The recorded edits as they apply to a tree, and the merge in which some of them may clash."""
        repo, resolutions = self._repo, record.answer.resolutions
        moved = [each for each in resolutions if repo.file(tree, each.path) != record.was.get(each.path)]
        if not moved:
            return resolutions, Merge(tree)
        old = repo.edit_tree(tree, {each.path: record.was.get(each.path) for each in moved})
        merge = self._picker.merge_trees(old, tree, repo.edit_tree(tree, _blobs(moved)))
        clashing = {conflict.path for conflict in merge.conflicts}
        carried = tuple(
            replace(each, blob=repo.file(merge.tree, each.path)) if each in moved else each
            for each in resolutions
            if each.path not in clashing
        )
        return carried, merge

    def _edited(self, attempt: Attempt, resolutions: Sequence[Resolution]) -> Attempt:
        edits = _blobs(resolutions)
        left = tuple(conflict for conflict in attempt.merge.conflicts if conflict.path not in edits)
        by_path = {each.path: each for each in (*attempt.resolutions, *resolutions)}
        return Attempt(
            Merge(self._repo.edit_tree(attempt.merge.tree, edits), left),
            tuple(by_path[path] for path in sorted(by_path)),
            attempt.answers,
        )


def record_of(repo: Repo, by: ResolvedBy, answer: Answer, question: str, before: str) -> Recorded:
    """`before` is the tree that the answer's files are carried from, if the target moves."""
    was = {resolution.path: repo.file(before, resolution.path) for resolution in answer.resolutions}
    return Recorded(by=by, answer=answer, question=question, was=was)


def _blobs(resolutions: Iterable[Resolution]) -> dict[str, Blob | None]:
    return {resolution.path: resolution.blob for resolution in resolutions}
