"""Takes one pick through the rules, the recorded answers, the resolvers and the fixups."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from reactor.engine.inputs import Recorded, record_of
from reactor.engine.run import Run, Tools
from reactor.git.merge import with_named_sides
from reactor.model import Blob, Commit, Merge, PickOutcome, Progress, TreeId
from reactor.pick.origins import builds_on
from reactor.plan.picking import taken
from reactor.plan.series import Action, Pick
from reactor.render.text import some
from reactor.resolve.automatic import RuleCache, size_complaint
from reactor.resolve.checking import checked_answer
from reactor.resolve.fixups import checked_fixups, run_fixups, wanted_fixups
from reactor.resolve.resolution import Answer, Confidence, Resolution, ResolvedBy, Resolver, Task, fingerprint
from reactor.workspace import Target

_CONTESTED = (
    "Someone has published another resolution of this pick since you began. Where the two differ, theirs comes first "
    "between the markers, and yours second. Nothing is replaced until you continue."
)


class Toolbox(Struct, frozen=True):
    """The rules and resolvers of one process, and which of them it may use."""

    rules: RuleCache
    resolvers: tuple[Resolver, ...]
    tools: Tools

    @property
    def most_rounds(self) -> int:
        usable = self.tools.here | self.tools.elsewhere
        return max((resolver.rounds for resolver in self.resolvers if resolver.by in usable), default=0)

    @property
    def may_ask_later(self) -> bool:
        return any(resolver.by in self.tools.elsewhere for resolver in self.resolvers)


class StopError(Exception):
    """The last of these picks waits for a person."""

    def __init__(self, picks: tuple[Pick, ...]) -> None:
        self.picks = picks


class Attempt(Struct, frozen=True):
    """A picked tree with the conflicts that are left, and the answers that got it there."""

    merge: Merge
    resolutions: tuple[Resolution, ...] = ()
    answers: tuple[Answer, ...] = ()


class Resolving:
    """Asks for each answer once. `inputs` start as the run's, and gain the new answers."""

    def __init__(self, run: Run, target: Target, toolbox: Toolbox, progress: Progress) -> None:
        self.inputs = replace(run.inputs, answers=dict(run.inputs.answers), fixups=dict(run.inputs.fixups))
        #: Who should have been asked, and may not run here.
        self.wanted: list[ResolvedBy] = []
        self._plan = run.plan
        self._picker = target.source.picker(run.plan.base)
        self._repo = target.fork.repo
        self._fork = target.fork
        self._settings = target.settings
        self._resolvers = toolbox.resolvers if run.plan.options.resolve else ()
        self._rules = toolbox.rules
        self._tools = toolbox.tools
        self._progress = progress

    def adopt(self, key: str, record: Recorded) -> None:
        self.inputs.answers[key] = (record,)

    def resolve(self, pick: Pick, merge: Merge, clashes: Merge | None = None) -> Pick:
        """The pick as taken: clean, resolved or with its conflicts. `clashes` are further ones with work by hand."""
        inputs = self.inputs
        records, by_hand = inputs.answers.get(pick.key, ()), inputs.by_hand(pick.key)
        if not (merge.conflicts or by_hand or pick.key in inputs.retries or any(each.is_repair for each in records)):
            return taken(self._picker, pick, merge)
        raw = with_named_sides(self._repo, merge) if merge.conflicts else merge
        uses_rules = self._plan.options.resolve and self._rules.is_enabled
        ruled = self._edited(Attempt(raw), self._rules.resolve(raw) if uses_rules else ())
        if not by_hand and (precedent := inputs.precedents.get(pick.key)):
            ruled = self._replayed(pick, raw, ruled, precedent)
        emptying = next((record for record in records if record.emptied and raw.conflicts), None)
        if settled := by_hand or emptying:
            attempt, last_round = self._replayed(pick, raw, ruled, settled), 0
        else:
            attempt, last_round = self._best_round(pick, raw, ruled)
        contested = self._contested(pick, raw, ruled, attempt)
        attempt = self._with_clashes(attempt, clashes) if clashes else contested or attempt
        complaints = [answer.complaint for answer in attempt.answers if answer.complaint]
        if uses_rules and attempt.merge.conflicts and (too_large := size_complaint(self._repo, attempt.merge)):
            complaints.append(too_large)
        doubts = (answer.confidence for answer in attempt.answers if answer.resolutions)
        pick = taken(self._picker, pick, attempt.merge)
        return replace(
            pick,
            outcome=PickOutcome.RESOLVED if attempt.resolutions and not pick.conflicts else pick.outcome,
            raw=raw,
            resolutions=attempt.resolutions,
            confidence=Confidence.UNSURE if Confidence.UNSURE in doubts else Confidence.SURE,
            doubt=next(
                (answer.doubt for answer in reversed(attempt.answers) if answer.resolutions and answer.doubt), None
            ),
            round=last_round,
            usage=next((answer.usage for answer in reversed(attempt.answers) if answer.usage), None),
            emptied=emptying.emptied if emptying else None,
            is_contested=contested is not None,
            complaints=tuple(dict.fromkeys(complaints)),
        )

    def _contested(self, pick: Pick, raw: Merge, ruled: Attempt, own: Attempt) -> Attempt | None:
        """This person's resolution merged with the published one, if that is another and they have not seen it."""
        rival = self.inputs.rivals.get(pick.key)
        if rival is None:
            return None
        theirs = self._replayed(pick, raw, ruled, rival)
        seen = (self._replayed(pick, raw, ruled, each) for each in self.inputs.seen.get(pick.key, ()))
        if any(theirs.merge.tree == known.merge.tree for known in (own, *seen)):
            return None
        both = self._picker.merge_trees(raw.tree, theirs.merge.tree, own.merge.tree)
        by_path = {each.path: each for each in (*theirs.resolutions, *own.resolutions)}
        joined = [replace(each, blob=self._repo.file(both.tree, path)) for path, each in by_path.items()]
        told = replace(own, answers=(*own.answers, Answer(complaint=_CONTESTED)))
        return self._with_clashes(self._edited(told, joined), both)

    def fix_up(self, pick: Pick) -> Pick:
        repo, fixups = self._repo, self._settings.fixups
        if not fixups or not wanted_fixups(fixups, (change.path for change in repo.changes(pick.before, pick.tree))):
            return pick
        record = self.inputs.fixups.get(pick.key)
        is_current = record is not None and record.question == pick.tree
        if not is_current and ResolvedBy.FIXUP in self._tools.here:
            answer = run_fixups(self._fork, fixups, pick.before, pick.tree, self._progress, self._settings.tests.share)
            record = self.inputs.fixups[pick.key] = record_of(repo, ResolvedBy.FIXUP, answer, pick.tree, pick.tree)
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

    def task(self, pick: Pick, merge: Merge, last_try: Attempt | None = None) -> Task:
        plan = self._plan
        retry = self.inputs.retries.get(pick.key)
        return Task(
            commit=pick.commit,
            undoing=plan.patch_of(self._picker, pick.action, pick.commit) if pick.action == Action.REVERT else None,
            target=plan.target,
            base=plan.start(self._picker),
            before=pick.before,
            merge=merge,
            missing=self._missing(pick, merge),
            is_merge=pick.action == Action.MERGE,
            round=retry.round if retry else 1,
            findings=retry.findings if retry else "",
            last_try=last_try.merge.tree if last_try else None,
            last_edits=last_try.resolutions if last_try else (),
            share=self._settings.tests.share,
        )

    def _missing(self, pick: Pick, merge: Merge) -> tuple[Commit, ...]:
        plan = self._plan
        if proved := pick.needs or (() if plan.policy.leaves_out else tuple(plan.unmet_needs)):
            return proved
        coming = {commit.sha for step in plan.steps if step.sha not in self.inputs.skips for commit in step.commits}
        lacking = {commit.sha: commit for commit in plan.findings.missing if commit.sha not in coming}
        writers = builds_on(self._picker, pick.commit, merge.conflicts, among=lacking) if merge.conflicts else set()
        return tuple(commit for sha, commit in lacking.items() if sha in writers)

    def _best_round(self, pick: Pick, raw: Merge, ruled: Attempt) -> tuple[Attempt, int]:
        """The latest round that resolved everything, or else the first, and how many rounds there have been."""
        retry = self.inputs.retries.get(pick.key)
        rounds = {1, *(record.round for record in self.inputs.answers.get(pick.key, ()))}
        current = retry.round if retry else 1
        failures: list[Answer] = []
        for number in sorted(rounds | {current}, reverse=True):
            may_ask = number == current and (retry is not None or bool(raw.conflicts))
            attempt = self._round(pick, raw, ruled, number, may_ask=may_ask)
            if attempt.resolutions and not attempt.merge.conflicts:
                break
            failures = [*attempt.answers, *failures] if number > 1 else failures
        failures = [replace(answer, resolutions=()) for answer in failures]
        last = max(
            (record.round for record in self.inputs.answers.get(pick.key, ())), default=1 if raw.conflicts else 0
        )
        return replace(attempt, answers=(*attempt.answers, *failures)), last

    def _last_try(self, pick: Pick, raw: Merge, ruled: Attempt, number: int) -> Attempt | None:
        """The latest round before this one that resolved everything, on the tree that the pick goes onto now."""
        attempts = (self._round(pick, raw, ruled, earlier, may_ask=False) for earlier in range(number - 1, 0, -1))
        return next((each for each in attempts if each.resolutions and not each.merge.conflicts), None)

    def _round(self, pick: Pick, raw: Merge, ruled: Attempt, number: int, *, may_ask: bool) -> Attempt:
        # Where the rules settled everything and the gate is red, the resolvers get the conflict itself.
        is_second_opinion = not ruled.merge.conflicts and (number > 1 or not raw.conflicts)
        attempt = Attempt(raw) if is_second_opinion else ruled
        for resolver in self._resolvers:
            if not attempt.merge.conflicts and attempt.resolutions:
                break
            question = fingerprint(pick.commit, attempt.merge)
            records = self.inputs.answers.get(pick.key, ())
            record = next((each for each in records if (each.by, each.round) == (resolver.by, number)), None)
            replayed = self._replayed(pick, raw, attempt, record) if record else attempt
            if record and (record.question == question or replayed.resolutions != attempt.resolutions):
                attempt = replayed
            elif may_ask and number <= resolver.rounds and resolver.by not in self._tools.here:
                self.wanted.append(resolver.by)
            elif may_ask and number <= resolver.rounds:
                task = self.task(pick, attempt.merge, self._last_try(pick, raw, ruled, number))
                answer = resolver.resolve(self._picker, task)
                new = record_of(self._repo, resolver.by, answer, pick.before, question)
                new = replace(new, round=number, is_repair=not raw.conflicts)
                self.inputs.answers[pick.key] = (*(each for each in records if each is not record), new)
                attempt = self._replayed(pick, raw, attempt, new)
        return attempt

    def _replayed(self, pick: Pick, raw: Merge, attempt: Attempt, record: Recorded) -> Attempt:
        """The attempt with a recorded answer's edits, carried onto the tree that the pick goes onto now."""
        has_no_conflict_now = not raw.conflicts and not record.is_repair
        if record.emptied:
            return attempt if has_no_conflict_now else Attempt(Merge(pick.before))
        edits, clashes = self._carried(record, pick.before)
        if record.by != ResolvedBy.HAND and (has_no_conflict_now or clashes.conflicts):
            return attempt
        answer = replace(record.answer, resolutions=edits)
        picked = {change.path for change in self._repo.changes(pick.before, raw.tree)} if has_no_conflict_now else set()
        if gone := [conflict.path for conflict in clashes.conflicts if conflict.path in picked]:
            # The target has taken back its side of the conflict, and with that the need for the resolution.
            complaint = f"{pick.name} no longer conflicts in {some(gone)}, so the resolution by hand is not used there."
            answer = replace(answer, complaint=complaint)
            clashes = replace(clashes, conflicts=tuple(each for each in clashes.conflicts if each.path not in picked))
        if record.is_untrusted:
            task = Task(
                commit=pick.commit, target=self._plan.target, base=self._plan.base, before=pick.before, merge=raw
            )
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


def _blobs(resolutions: Iterable[Resolution]) -> dict[str, Blob | None]:
    return {resolution.path: resolution.blob for resolution in resolutions}
