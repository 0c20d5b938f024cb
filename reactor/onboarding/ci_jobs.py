"""Which jobs of a fork's workflows run on a backport PR, and under what names they report."""

import glob
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct

from reactor.onboarding.workflows import GITHUB_FOLDER, Job, Strategy, Workflow, listed, read_workflows
from reactor.remotes.fork import BRANCH_PREFIX, Fork

# Gitea falls back on GitHub's folder, but a mirror has upstream's workflows there, and seldom runs them.
_GITEA_FOLDERS = (".gitea/workflows", ".forgejo/workflows")
# GitHub cuts a longer name short.
_NAME_LENGTH = 100
_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
_COMPARISON = re.compile(r"github\.(event_name|repository|repository_owner|ref) ?([=!]=) ?'([^']*)'")
_NOT_DRAFT = re.compile(r"!\s*\(?\s*github\.event\.pull_request\.draft|pull_request\.draft\s*(==\s*false|!=\s*true)")
_ASKS_FOR_TAG_OR_LABEL = re.compile(
    r"startsWith\( ?github\.ref, ?'refs/tags[^']*' ?\)"
    r"|contains\( ?github\.event\.pull_request\.labels\.\*\.name, ?'[^']*' ?\)"
)
_RUNS_REGARDLESS = re.compile(r"\b(always|cancelled|failure)\(\)")


class CheckNames(Struct, frozen=True):
    """What one job reports as."""

    # A shell pattern for all of its names, which still fits when the matrix changes.
    pattern: str
    # The names themselves. Empty where they are known only at run time.
    exact: tuple[str, ...]

    def may_match(self, pattern: str) -> bool:
        if self.exact:
            return any(fnmatchcase(name, pattern) for name in self.exact)
        return fnmatchcase(self.pattern, pattern) or fnmatchcase(pattern, self.pattern)

    @property
    def safe_patterns(self) -> list[str]:
        """For `tests.ci`. A pattern with no word in it would take other checks too."""
        if re.search(r"\w", self.pattern):
            return [self.pattern]
        return [glob.escape(name) for name in self.exact]

    def calling(self, called: "CheckNames") -> "CheckNames":
        """The names of a reusable workflow's job, when this job calls that workflow."""
        return CheckNames(
            pattern=f"{self.pattern} / {called.pattern}",
            exact=tuple(f"{outer} / {inner}" for outer in self.exact for inner in called.exact),
        )


class CiJob(Struct, frozen=True):
    workflow: Workflow
    names: CheckNames
    skips_drafts: bool
    # Its workflow has a `paths` filter, so on most PRs it never reports.
    is_for_some_paths: bool
    may_fail: bool


class ForkCi(Struct, frozen=True):
    jobs: list[CiJob]
    unreadable: dict[str, str]

    def matching(self, patterns: Sequence[str]) -> list[CiJob]:
        return [job for job in self.jobs if any(job.names.may_match(pattern) for pattern in patterns)]


def read_ci(fork: Fork, targets: Sequence[str], *, is_github: bool) -> ForkCi:
    jobs: list[CiJob] = []
    unreadable: dict[str, str] = {}
    slug = fork.project.slug if fork.project else None
    for target in targets:
        workflows = read_workflows(fork.repo, fork.tip(target), (GITHUB_FOLDER,) if is_github else _GITEA_FOLDERS)
        jobs += ci_jobs(workflows.by_path, target, slug, is_github=is_github)
        unreadable |= workflows.unreadable
    return ForkCi(jobs, unreadable)


def ci_jobs(workflows: Mapping[str, Workflow], target: str, slug: str | None, *, is_github: bool) -> Iterator[CiJob]:
    """The jobs that a PR from Reactor into `target` starts, in the repository `slug`."""
    for workflow in workflows.values():
        event = _starting_event(workflow, target)
        if event is None or workflow.is_reactors:
            continue
        trigger, types = workflow.triggers[event], listed(workflow.triggers[event].types)
        waits_until_ready = "ready_for_review" in types and "opened" not in types
        context = {"event_name": event}
        if slug:
            context |= {"repository": slug.lower(), "repository_owner": slug.lower().partition("/")[0]}
        for job in _running_jobs(workflow, workflows, context, callers=()):
            yield CiJob(
                workflow=workflow,
                names=job.names if is_github else _as_gitea_status(workflow, job.names, event),
                skips_drafts=waits_until_ready or job.skips_drafts,
                is_for_some_paths=_selects_paths(listed(trigger.paths)),
                may_fail=job.may_fail,
            )


def _starting_event(workflow: Workflow, target: str) -> str | None:
    pull, push = workflow.triggers.get("pull_request"), workflow.triggers.get("push")
    if pull and pull.takes_branch(target):
        types = listed(pull.types)
        if not types or "synchronize" in types:
            return "pull_request"
    if push and push.takes_branch(f"{BRANCH_PREFIX}{target}/pr-1"):
        return "push"
    return None


def _selects_paths(patterns: Sequence[str]) -> bool:
    """`**` and then exclusions is a way to write `paths-ignore`."""
    return bool(patterns) and "**" not in patterns


class _RunningJob(Struct, frozen=True):
    names: CheckNames
    skips_drafts: bool
    may_fail: bool


def _running_jobs(
    workflow: Workflow, workflows: Mapping[str, Workflow], context: Mapping[str, str], callers: tuple[str, ...]
) -> Iterator[_RunningJob]:
    for key, job in workflow.jobs.items():
        conditions = _conditions(workflow.jobs, key)
        if not all(_may_hold(condition, context) for condition in conditions):
            continue
        names = _names(key, job)
        skips_drafts = any(_NOT_DRAFT.search(condition) for condition in conditions)
        called = workflows.get(job.uses.removeprefix("./"))
        if not job.uses:
            yield _RunningJob(names, skips_drafts, may_fail=job.continue_on_error == "true")
        elif called is None or called.path in callers:
            yield _RunningJob(names.calling(CheckNames("*", ())), skips_drafts, may_fail=False)
        else:
            for inner in _running_jobs(called, workflows, context, (*callers, workflow.path)):
                nested = names.calling(inner.names)
                yield _RunningJob(nested, skips_drafts or inner.skips_drafts, inner.may_fail)


def _conditions(jobs: Mapping[str, Job], key: str) -> list[str]:
    """The job's `if`, and those of the jobs that it needs: it is skipped with them."""
    keys = [key]
    for each in keys:
        if not _RUNS_REGARDLESS.search(jobs[each].condition):
            keys += [needed for needed in listed(jobs[each].needs) if needed in jobs and needed not in keys]
    return [jobs[each].condition for each in keys]


def _may_hold(condition: str, context: Mapping[str, str]) -> bool:
    """False only where an `if` plainly rules a backport PR out."""
    text = _ASKS_FOR_TAG_OR_LABEL.sub("false", " ".join(_EXPRESSION.sub(r"\1", condition).split()))
    # Brackets are worked out from the inside. Any other call, and a negated bracket, stays unknown.
    while group := re.search(r"(! ?|\w*)\(([^()]*)\)", text):
        value = "unknown" if group[1] or _may_hold(group[2], context) else "false"
        text = text[: group.start()] + value + text[group.end() :]
    return any(
        all(_term_may_hold(term.strip(), context) for term in alternative.split("&&"))
        for alternative in text.split("||")
    )


def _term_may_hold(term: str, context: Mapping[str, str]) -> bool:
    comparison = _COMPARISON.fullmatch(term)
    if comparison is None:
        return term != "false"
    name, operator, value = comparison.groups()
    if name == "ref":
        return operator == "!="
    return name not in context or (context[name] == value.lower()) == (operator == "==")


def _names(key: str, job: Job) -> CheckNames:
    name = job.name.strip() or key
    matrix = job.strategy.matrix if isinstance(job.strategy, Strategy) else ""
    rows = _matrix_rows(matrix)
    if _EXPRESSION.search(name):
        texts = _EXPRESSION.split(name)[::2]
        filled = [_filled_in(name, row) for row in rows]
        exact = () if None in filled else tuple(dict.fromkeys(filter(None, filled)))
        return CheckNames(re.sub(r"\*+", "*", "*".join(map(glob.escape, texts))), exact)
    if not matrix:
        return CheckNames(glob.escape(name), (name,))
    # A plain name gets the matrix's values after it.
    is_plain = all(isinstance(value, str) for row in rows for value in row.values())
    if rows and is_plain and "include" not in matrix:
        exact = tuple(f"{name} ({', '.join(row.values())})" for row in rows)
        if max(map(len, exact)) <= _NAME_LENGTH:
            return CheckNames(f"{glob.escape(name)} (*)", exact)
    return CheckNames(f"{glob.escape(name)} (*", ())


def _matrix_rows(matrix: Mapping[str, Any] | str) -> list[dict[str, Any]]:
    """Empty for a matrix that is computed at run time."""
    if isinstance(matrix, str) or _EXPRESSION.search(str(matrix)):
        return []
    axes = {name: values for name, values in matrix.items() if name not in ("include", "exclude")}
    rows = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())] if axes else []
    excluded, included = (
        [row for row in matrix.get(key, []) if isinstance(row, dict)] for key in ("exclude", "include")
    )
    return [row for row in rows if not any(unwanted.items() <= row.items() for unwanted in excluded)] + included


def _filled_in(name: str, row: Mapping[str, Any]) -> str | None:
    parts = _EXPRESSION.split(name)
    for index in range(1, len(parts), 2):
        value: Any = {"matrix": row}
        for key in parts[index].split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if not isinstance(value, str):
            return None
        parts[index] = value
    return "".join(parts)


def _as_gitea_status(workflow: Workflow, names: CheckNames, event: str) -> CheckNames:
    """Such as `CI / build (pull_request)`. Gitea orders a matrix's values otherwise, so no name is given as exact."""
    title = f"{glob.escape(workflow.name)} " if workflow.name else "*"
    return CheckNames(f"{title}/ {names.pattern} ({event})", ())
