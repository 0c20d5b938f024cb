"""Turns a request into plans. It reads git and the forge, and writes to neither."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from reactor.errors import UsageError
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import full_ledger
from reactor.model import Branch, Change, Commit, CommitId, Progress, State, TreeId
from reactor.pick.prerequisites import prepare_search
from reactor.pick.source import Source
from reactor.plan.branches import free_branch, open_bundle_with, open_pulls_of_kind
from reactor.plan.catch_up import barred_commits, next_changes, waiting_entries
from reactor.plan.diagnosis import Diagnosis
from reactor.plan.marker import marker_in
from reactor.plan.plan import BranchKind, Hold, Plan, Policy, branch_name
from reactor.plan.request import CatchUp, MergeUpstream, Options, Request, check_count, check_note, pr_numbers
from reactor.remotes.fork import Fork
from reactor.remotes.landing import find_changes
from reactor.render.commands import command_line, for_the_record
from reactor.render.text import plural
from reactor.resolve.rule_cache import RuleCache
from reactor.settings.schema import Settings


class Planner:
    def __init__(
        self,
        fork: Fork,
        source: Source,
        settings: Settings,
        rules: RuleCache,
        progress: Progress,
        flags: tuple[str, ...],
    ) -> None:
        """`flags` are the options by which a command names the source."""
        self._fork = fork
        self._source = source
        self._settings = settings
        self._rules = rules
        self._progress = progress
        self._flags = flags

    def plan(self, request: Request, targets: Sequence[str]) -> list[Plan]:
        """Everything is looked up first, so that one bad argument changes nothing."""
        check_note(request.options.note)
        if request.merge:
            return [self._merge(target, request, request.merge) for target in targets]
        if request.catch_up:
            check_count(request.catch_up.count)
            ledgers = full_ledger(self._fork, self._source, targets)
            return [self._catch_up(ledger, request, request.catch_up) for ledger in ledgers]
        changes = self.changes_named(request.prs, request.commits)
        is_bundle = request.options.bundle
        about = None if request.in_order else [commit for change in changes for commit in change.commits]
        plans = []
        for target in targets:
            ledger = Ledger(self._fork, self._source, target, about)
            for group in [changes] if is_bundle else [[change] for change in changes]:
                plans.append(self.plan_changes(ledger, group, request))
        return plans

    def changes_named(self, prs: Sequence[str], hashes: Sequence[str]) -> list[Change]:
        upstream = self._source.upstream
        numbers = pr_numbers(prs, upstream.project)
        if not numbers and not hashes:
            raise UsageError("nothing-asked", "Name an upstream change with --pr or --commit-hash.")
        check_count(len(numbers) + len(hashes))
        need_labels = bool(self._settings.pull_request.copy_labels)
        changes = find_changes(self._source.repo, upstream, numbers, need_labels=need_labels)
        seen = {commit.sha for change in changes for commit in change.commits}
        for commit in upstream.commits(hashes):
            if commit.sha not in seen:
                seen.add(commit.sha)
                changes.append(Change.of(commit))
        return changes

    def plan_changes(self, ledger: Ledger, changes: Sequence[Change], request: Request) -> Plan:
        options = request.options
        policy = Policy.CATCH_UP if request.in_order else Policy.BUNDLE if options.bundle else Policy.WHOLE
        if len(changes) == 1 and not request.in_order:
            prepare_search(ledger.source.picker(ledger.tip), ledger.tree, changes[0].commits[0])
        # In-order work never overrides a decision, even one that was made after its PR opened.
        withdrawn = [
            each.sha for each in changes if request.in_order and ledger.entry(each.commits[0]).state.is_decided
        ]
        changes = [each for each in changes if each.sha not in withdrawn]
        steps = _in_upstreams_order(ledger, [_only_missing_parts(ledger, change) for change in changes])
        known = _Standing(ledger, steps, force=options.force)
        warnings = [warning for change in changes for warning in change.warnings] + known.warnings
        needs: list[Commit] = []
        if policy != Policy.CATCH_UP or options.with_deps:
            diagnosis = Diagnosis(
                ledger,
                steps,
                list(known.present),
                with_deps=options.with_deps,
                most_candidates=self._settings.prerequisites.max_candidates,
            )
            needs = diagnosis.needs
            warnings += diagnosis.warnings
            if diagnosis.taken:
                ledger = ledger.widened()
                prerequisites = [Change.of(commit, prerequisite=True) for commit in diagnosis.taken]
                steps = _in_upstreams_order(ledger, [*steps, *prerequisites])
        commits = [commit for step in steps for commit in step.commits]
        shas = {commit.sha for commit in commits}
        is_bundle = policy != Policy.WHOLE or len(steps) > 1
        branch = Branch(request.branch or free_branch(ledger, steps, is_bundle=is_bundle))
        lacking = [] if policy == Policy.WHOLE else [e for e in ledger.widened().entries if e.state != State.LANDED]
        wanted = {commit.sha for change in changes for commit in change.commits} - known.present.keys()
        may_be_covered = (
            wanted and policy == Policy.WHOLE and not (request.branch or options.force or options.no_submit)
        )
        return Plan(
            target=Branch(ledger.target),
            base=CommitId(ledger.tip),
            base_tree=TreeId(ledger.tree),
            branch=branch,
            policy=policy,
            steps=tuple(steps),
            options=options,
            source=request.source,
            flags=self._flags,
            recorded_flags=for_the_record(self._flags),
            present=known.present,
            reverts={sha: revert for sha, revert in ledger.reverts.items() if sha in shas or revert.sha in shas},
            follow_ups={commit.sha: later for commit in commits if (later := ledger.follow_ups(commit))},
            cautions=known.cautions,
            missing=tuple(replace(entry.commit, message=entry.commit.subject) for entry in lacking),
            held={
                entry.commit.sha: Hold(entry.commit.name, entry.state)
                for entry in lacking
                if entry.state != State.PENDING and entry.commit.sha not in shas
            },
            barred=barred_commits(ledger, commits, self._settings.paths.barrier) if request.in_order else {},
            withdrawn=tuple(withdrawn),
            needs=tuple(needs),
            warnings=tuple(dict.fromkeys(warnings)),
            pull=self.open_pull_from(branch, options),
            covered_by=open_bundle_with(ledger, wanted, branch) if may_be_covered else None,
        )

    def next_changes(self, ledger: Ledger, entries: Sequence[Entry], asked: CatchUp, options: Options) -> list[Change]:
        return next_changes(ledger, entries, asked, self._rules if options.resolve else None)

    def extension(self, bundle: Request, asked: CatchUp) -> tuple[str, ...]:
        """The next commits after those of an open bundle."""
        (ledger,) = full_ledger(self._fork, self._source, bundle.targets)
        held = {commit.sha for commit in self._source.upstream.commits(bundle.commits)}
        last = max((number for number, entry in enumerate(ledger.entries) if entry.commit.sha in held), default=-1)
        later = [entry for entry in ledger.entries[last + 1 :] if entry.state == State.PENDING or entry.may_retry]
        return tuple(change.sha for change in self.next_changes(ledger, later, asked, bundle.options))

    def _catch_up(self, ledger: Ledger, request: Request, asked: CatchUp) -> Plan:
        self._progress(f"Choosing the next commits for {ledger.target}")
        changes = self.next_changes(ledger, waiting_entries(ledger, asked), asked, request.options)
        request = replace(request, options=replace(request.options, bundle=True), in_order=True)
        plan = self.plan_changes(ledger, changes, request)
        bundles = open_pulls_of_kind(self._fork, ledger.target, BranchKind.BUNDLE)
        bundle = next((pull for pull in reversed(bundles) if pull.head != plan.branch), None)
        warnings = list(plan.warnings)
        if bundle:
            extend = command_line(["cherrypick", "--extend", "--target", ledger.target], self._flags)
            warnings.append(f"The bundle {bundle.url} is still open. Merge it first, or add to it with `{extend}`.")
        if not changes and (waiting := Counter(entry.state for entry in ledger.entries if not entry.is_settled)):
            states = ", ".join(f"{count} {state}" for state, count in waiting.most_common())
            warnings.append(f"The target still lacks {plural(waiting.total(), 'commit')}: {states}.")
        return replace(plan, warnings=tuple(warnings), trails=bundle)

    def _merge(self, target: str, request: Request, asked: MergeUpstream) -> Plan:
        repo, upstream = self._source.repo, self._source.upstream
        if self._source.paths.map:
            raise UsageError("merge-map", "A merge cannot move files, and paths.map is set.", remedy="Pick instead.")
        base = self._fork.tip(target)
        goal = upstream.revision(asked.to).sha if asked.to else upstream.tip
        if repo.merge_base(base, goal) is None:
            raise UsageError(
                "unrelated-histories",
                f"{target} shares no history with {upstream.name}, so it cannot be merged.",
                remedy="Check --upstream, or use `reactor cherrypick`.",
            )
        commits = repo.log("--first-parent", "--reverse", goal, f"^{base}")
        open_merges = open_pulls_of_kind(self._fork, target, BranchKind.MERGE)
        earlier = marker_in(open_merges[-1].body) if open_merges else None
        to_revert = self._to_revert(asked.revert, earlier.merge.revert if earlier and earlier.merge else (), goal, base)
        usual = branch_name(target, f"merge-{(commits[0].sha if commits else goal)[:12]}")
        branch = Branch(request.branch or (open_merges[-1].head if open_merges else usual))
        return Plan(
            target=Branch(target),
            base=CommitId(base),
            base_tree=repo.tree_of(base),
            branch=branch,
            policy=Policy.MERGE,
            steps=tuple(map(Change.of, commits)),
            options=request.options,
            source=request.source,
            flags=self._flags,
            recorded_flags=for_the_record(self._flags),
            merge=replace(asked, to=goal, revert=tuple(str(change.pr) for change in to_revert)),
            to_revert=tuple(to_revert),
            warnings=("Nothing was reverted: use `git revert`.",) if asked.revert and not commits else (),
            pull=next((pull.number for pull in open_merges if pull.head == branch), None),
        )

    def _to_revert(self, asked: Sequence[str], inherited: Sequence[str], goal: str, base: str) -> list[Change]:
        """What the open merge PR reverts stays reverted when that PR is updated."""
        if not asked and not inherited:
            return []
        numbers = pr_numbers(asked, self._source.upstream.project)
        changes = []
        for change in self.changes_named([*inherited, *asked], ()):
            if any(self._source.repo.is_ancestor(change.commits[-1].sha, tip) for tip in (goal, base)):
                changes.append(change)
            elif change.pr in numbers:
                raise UsageError("bad-pr", f"{change.name} is not part of this merge, so it cannot be reverted.")
        return changes

    def open_pull_from(self, branch: str, options: Options) -> int | None:
        forge = self._fork.forge
        if forge is None or options.is_rehearsal or branch not in self._fork.listing.branches:
            return None
        pull = forge.open_pull_from(branch)
        return pull.number if pull else None


class _Standing:
    """What the ledger has to say against picking some changes."""

    def __init__(self, ledger: Ledger, changes: Sequence[Change], *, force: bool) -> None:
        self.present: dict[str, str] = {}
        self.cautions: dict[str, str] = {}
        self.warnings: list[str] = []
        self._ledger = ledger
        for change in changes:
            for entry in map(ledger.entry, change.commits):
                if entry.state == State.LANDED and not force:
                    self._add_landed(entry)
                elif entry.state in (State.DEFERRED, State.WONT_PORT, State.REVERTED) and entry.evidence:
                    why = f" ({entry.evidence.reason})" if entry.evidence.reason else ""
                    self.warnings.append(
                        f"{entry.commit.name} is {entry.state} on {ledger.target}{why}. This pick overrides that."
                    )

    def _add_landed(self, entry: Entry) -> None:
        commit, evidence = entry.commit, entry.evidence
        if evidence is None or evidence.commit is None:
            return
        where = evidence.commit[:12]
        if not evidence.sure:
            self.cautions[commit.sha] = (
                f"{where} looks like a pick of {commit.name} (evidence: {evidence.kind}). Check that first."
            )
        elif self._was_undone_in_silence(commit, evidence.commit):
            self.warnings.append(f"{commit.name} landed in {where}, but its change is gone again.")
        else:
            self.present[commit.sha] = f"it landed in {where} (evidence: {evidence.kind})"

    def _was_undone_in_silence(self, commit: Commit, landing: str) -> bool:
        """The fork had the change, upstream still has it, and yet all of it applies to the target again."""
        ledger = self._ledger
        repo, picker = ledger.source.repo, ledger.source.picker(ledger.tip)

        def applies(tree: str) -> bool:
            merge = picker.apply(tree, commit)
            return not merge.conflicts and merge.tree != tree

        if not applies(ledger.tree) or applies(repo.tree_of(ledger.upstream_tip)):
            return False
        landed_tree = repo.tree_of(landing)
        if picker.apply(landed_tree, commit).tree != landed_tree:
            return False
        files = len(repo.changes_of(commit)) - len(picker.dropped(commit))
        return len(repo.changes(ledger.tree, picker.apply(ledger.tree, commit).tree)) == files


def _in_upstreams_order(ledger: Ledger, changes: Sequence[Change]) -> list[Change]:
    if len(changes) < 2:
        return list(changes)
    position = {commit.sha: number for number, commit in enumerate(ledger.gap)}
    return sorted(changes, key=lambda change: (position.get(change.sha, -1), change.commits[0].committed))


def _only_missing_parts(ledger: Ledger, change: Change) -> Change:
    """Of a merge whose commits were picked in part, only the others."""
    parts = ledger.entry(change.commits[0]).missing_parts if len(change.commits) == 1 else ()
    return replace(change, commits=parts) if parts else change
