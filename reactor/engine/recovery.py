"""Reads a run back from its branch and its PR, so that any machine can go on with it."""

import re
import time

from msgspec.structs import replace

from reactor.engine.resolving import record_of
from reactor.engine.run import REFUSED, Build, Published, Recorded, Retry, Run, Skip
from reactor.forge.protocol import CheckState, CiCheck, Forge
from reactor.gate.ci import WAITING, failed_before_ci, judge_ci, matching_checks
from reactor.gate.report import Report, Verdict
from reactor.git.merge import with_named_sides
from reactor.model import Commit, CommitId, Merge, PickOutcome, TreeId
from reactor.pick.source import Source
from reactor.plan.branches import OwnBranch
from reactor.plan.marker import Marker
from reactor.plan.plan import Plan, Policy
from reactor.plan.series import NEEDLESS, NEEDLESS_TO_A_TOOL
from reactor.publish.commits import trailers_of
from reactor.render.revisions import revisions_in
from reactor.resolve.resolution import Answer, Confidence, Resolution, ResolvedBy, fingerprint
from reactor.resolve.rule_cache import RuleCache
from reactor.settings.schema import Settings, Tests

_LISTED = re.compile(r"^- File: `(.+)`\n  Action: (.*)\n  Reason: (.*)$", re.MULTILINE)
_REVERTED = re.compile(r"^This reverts commit ([0-9a-f]{40})\.$", re.MULTILINE)
_UNLISTED = ("Edited.", "See the commit.")


class CiReader:
    """Asks the forge about each commit once."""

    def __init__(self, forge: Forge, settings: Tests) -> None:
        self._forge = forge
        self._settings = settings
        self._checks: dict[str, list[CiCheck]] = {}

    def report(self, commit: Commit, base: str, *, waits_for_all: bool = False) -> Report | None:
        """None where CI has no say, because the commit failed before it was pushed."""
        head = self._checks_of(commit.sha)
        if failed_before_ci(head):
            return None
        is_overdue = time.time() - commit.committed > self._settings.ci_timeout
        report = judge_ci(head, self._checks_of(base), self._settings.ci, is_overdue=is_overdue)
        is_running = any(check.verdict == Verdict.PENDING for check in report.checks)
        return WAITING if waits_for_all and is_running and not is_overdue else report

    def builds(self, branch: OwnBranch) -> tuple[Build, ...]:
        """Of the last pick, and of each step of a bisection."""
        probes = [commit for commit in branch.commits if trailers_of(commit).is_probe]
        last_pick = branch.commits[-1 - len(probes)]
        whole = self.report(last_pick, branch.base)
        if whole is None:
            return ()
        steps = [Build(TreeId(c.tree), self.report(c, branch.base, waits_for_all=True) or WAITING) for c in probes]
        return (Build(TreeId(last_pick.tree), whole), *steps)

    def green_checks(self, sha: str) -> frozenset[str]:
        checks = matching_checks(self._checks_of(sha), self._settings.ci)
        return frozenset(name for name, check in checks.items() if check.state == CheckState.SUCCESS)

    def _checks_of(self, sha: str) -> list[CiCheck]:
        if sha not in self._checks:
            self._checks[sha] = self._forge.checks(sha)
        return self._checks[sha]


class Recovery:
    def __init__(
        self, source: Source, settings: Settings, rules: RuleCache, plan: Plan, branch: OwnBranch, marker: Marker
    ) -> None:
        self._repo = source.repo
        self._picker = source.picker(branch.base)
        self._settings = settings
        self._rules = rules
        self._plan = plan
        self._branch = branch
        self._marker = marker
        self._commits = [commit for commit in branch.commits if not trailers_of(commit).is_probe]
        self._upstream = {commit.sha: commit for change in (*plan.steps, *plan.to_revert) for commit in change.commits}

    def run(self, ci: CiReader | None, *, keeps: frozenset[ResolvedBy], stays: bool) -> Run:
        """`keeps` are the resolvers whose results are not asked for again. With `stays`, so does the branch's base."""
        plan, branch, marker = self._plan, self._branch, self._marker
        asks_ci = ci is not None and marker.ci is not None and not plan.options.retest
        published = Published(
            base=branch.base,
            commits=tuple(CommitId(commit.sha) for commit in self._commits),
            trees=tuple(TreeId(commit.tree) for commit in self._commits),
            tip=CommitId(branch.tip.sha),
            builds=ci.builds(branch) if ci and asks_ci else (),
            local_checks=marker.local,
            green_on_base=ci.green_checks(branch.base) if ci and asks_ci else frozenset(),
        )
        stays = stays and bool(published.builds) and self._repo.is_ancestor(branch.base, plan.base)
        is_on_branch = bool(published.builds) and (stays or branch.base == plan.base)
        if is_on_branch:
            keeps |= {ResolvedBy.COMMAND, ResolvedBy.MODEL}
        run = Run(
            plan=plan,
            skips=self._culprits() | dict.fromkeys(marker.refused, REFUSED),
            needless={
                each.sha: reason
                for each in branch.revisions
                for reason in (NEEDLESS, NEEDLESS_TO_A_TOOL)
                if each.reason.endswith(reason)
            },
            later=marker.later,
            is_unfinished=marker.is_unfinished,
            published=published,
            is_second_try=marker.is_second_try and asks_ci,
            read_tip=published.tip,
            read_commits=frozenset(revision.sha for revision in branch.revisions),
        )
        for commit in self._commits:
            self._read_commit(run, commit, keeps)
        if ResolvedBy.MODEL in keeps:
            self._read_tries(run)
        if stays and branch.base != plan.base:
            present = {sha: why for sha, why in plan.present.items() if sha not in branch.picks}
            older = replace(plan, base=branch.base, base_tree=self._repo.tree_of(branch.base), present=present)
            run = replace(run, plan=older, newer_tip=plan.base)
        return run

    def _culprits(self) -> dict[str, Skip]:
        """A culprit that CI found stays out, since finding it again would take as many builds."""
        if self._plan.options.retest or self._marker.ci is None:
            return {}
        if self._plan.merge:
            if self._plan.merge != self._marker.merge:
                return {}  # Upstream may have mended it since.
            return {sha: Skip(PickOutcome.FAILED, reason) for sha, reason in self._marker.failed.items()}
        return {
            revision.sha: Skip(PickOutcome.FAILED, revision.reason.partition(": ")[2])
            for revision in self._branch.revisions
            if revision.outcome == PickOutcome.FAILED
        }

    def _read_commit(self, run: Run, commit: Commit, keeps: frozenset[ResolvedBy]) -> None:
        trailers = trailers_of(commit)
        by = trailers.resolved_by
        if not (by or self._settings.fixups) or (found := self._as_git_makes_it(commit)) is None:
            return
        key, upstream, raw = found
        repo, before = self._repo, commit.parents[0]
        rules = self._rules.resolve(raw) if self._marker.resolve and by != ResolvedBy.HAND else ()
        ruled = repo.edit_tree(raw.tree, {each.path: each.blob for each in rules})
        left = tuple(conflict for conflict in raw.conflicts if conflict.path not in {each.path for each in rules})
        paths = {change.path for change in repo.changes(ruled, commit.tree)}
        if by in keeps:
            assert by
            if not trailers.is_partial:
                paths.update(conflict.path for conflict in left)
            tried = self._marker.tried.get(key)
            number = tried.answered if tried and by != ResolvedBy.HAND else 1
            if number > 1 and not left:
                paths.update(conflict.path for conflict in raw.conflicts)
            answer = Answer(self._edits(commit, paths, by), None, trailers.confidence, tried.usage if tried else None)
            record = record_of(repo, by, answer, fingerprint(upstream, Merge(ruled, left)), before)
            run.answers[key] = (replace(record, round=number, is_repair=not raw.conflicts),)
        if self._settings.fixups and (by is None or by in keeps):
            # Where a resolver was at work too, its edits and those of the fixups cannot be told apart.
            picked = commit.tree if by else ruled
            edits = self._edits(commit, paths, ResolvedBy.FIXUP) if trailers.has_fixups and not by else ()
            complaint = "A fixup failed or did not run." if trailers.lacks_fixups else None
            if run.published and run.published.builds:
                run.fixups[key] = record_of(repo, ResolvedBy.FIXUP, Answer(edits, complaint), picked, picked)

    def _as_git_makes_it(self, commit: Commit) -> tuple[str, Commit, Merge] | None:
        """The key of the pick that the commit holds, its upstream commit, and git's own result for it."""
        is_merge = len(commit.parents) > 1
        reverted = _REVERTED.search(commit.message) if self._plan.policy == Policy.MERGE and not is_merge else None
        picked = next((each.sha for each in revisions_in(commit.message) if each.is_pick), "")
        sha = commit.parents[1] if is_merge else reverted[1] if reverted else picked
        if (upstream := self._upstream.get(sha)) is None:
            return None
        before = self._repo.tree_of(commit.parents[0])
        if is_merge:
            merge = self._picker.merge_history(upstream)
        elif reverted:
            merge = self._picker.revert(before, upstream)
        else:
            merge = self._picker.apply(before, upstream)
        raw = with_named_sides(self._repo, merge) if merge.conflicts else merge
        return f"revert-{sha}" if reverted else sha, upstream, raw

    def _edits(self, commit: Commit, paths: set[str], by: ResolvedBy) -> tuple[Resolution, ...]:
        listed = {path: (action, reason) for path, action, reason in _LISTED.findall(commit.message)}
        return tuple(
            Resolution(path, self._repo.file(commit.tree, path), by, *listed.get(path, _UNLISTED))
            for path in sorted(paths)
        )

    def _read_tries(self, run: Run) -> None:
        """Rounds that gave no commit are known from the marker alone."""
        for key, tried in self._marker.tried.items():
            records = run.answers.get(key, ())
            if any(record.by == ResolvedBy.HAND for record in records):
                continue
            answer = Answer(complaint=tried.complaint, confidence=Confidence.DECLINED, usage=tried.usage)
            for by, question in tried.fruitless.items():
                if not any((record.by, record.round) == (by, tried.round) for record in records):
                    record = Recorded(
                        by=by, answer=answer, question=question, round=tried.round, is_repair=tried.is_repair
                    )
                    records = (*records, record)
            run.answers[key] = records
            if tried.findings:
                run.retries[key] = Retry(tried.round + 1, tried.findings, self._tree_of_pick(key))

    def _tree_of_pick(self, key: str) -> TreeId | None:
        holders = (commit for commit in self._commits if key in commit.parents or key in commit.message)
        return next((TreeId(commit.tree) for commit in holders), None)
