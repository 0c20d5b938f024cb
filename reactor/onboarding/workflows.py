"""A fork's workflow files, as far as `init` and `doctor` need to understand them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

import msgspec
import yaml
from msgspec import Struct, field

from reactor.git.repo import Repo

GITHUB_FOLDER = ".github/workflows"
WORKFLOW_PATH = f"{GITHUB_FOLDER}/reactor.yml"

_PATTERN_PART = re.compile(r"\\.|\*\*|\[[a-zA-Z0-9-]+\]|.")
_REACTOR_ACTION = re.compile(r"(?:[\w.-]+/|\./)[\w.-]*reactor[\w.-]*(?:@.+)?", re.IGNORECASE)
_REACTOR_COMMAND = re.compile(r"\breactor (?:event|poll)\b")


def listed(value: str | Sequence[str]) -> list[str]:
    """Most lists of a workflow may be written as their only item."""
    if isinstance(value, str):
        return [value] if value else []
    return list(value)


class Trigger(Struct, frozen=True, rename="kebab"):
    types: str | list[str] = ""
    branches: str | list[str] = ""
    branches_ignore: str | list[str] = ""
    tags: str | list[str] = ""
    tags_ignore: str | list[str] = ""
    paths: str | list[str] = ""
    workflows: str | list[str] = ""

    def takes_branch(self, branch: str) -> bool:
        if self.branches:
            return passes_filter(branch, listed(self.branches))
        if self.branches_ignore:
            return not passes_filter(branch, listed(self.branches_ignore))
        return not (self.tags or self.tags_ignore)


class WorkflowStep(Struct, frozen=True):
    uses: str = ""
    run: str = ""
    inputs: dict[str, Any] | str = field(name="with", default="")


class Strategy(Struct, frozen=True):
    matrix: dict[str, Any] | str = ""


class Job(Struct, frozen=True, rename="kebab"):
    name: str = ""
    condition: str = field(name="if", default="")
    needs: str | list[str] = ""
    strategy: Strategy | str = ""
    continue_on_error: str = ""
    permissions: dict[str, str] | str = ""
    uses: str = ""
    inputs: dict[str, Any] | str = field(name="with", default="")
    secrets: dict[str, str] | str = ""
    steps: list[WorkflowStep] = []

    @property
    def calls_reusable(self) -> bool:
        return "reactor-ref" in self.inputs or f"/{WORKFLOW_PATH}@" in self.uses

    @property
    def reactor_steps(self) -> list[WorkflowStep]:
        return [
            step for step in self.steps if _REACTOR_ACTION.fullmatch(step.uses) or _REACTOR_COMMAND.search(step.run)
        ]

    @property
    def runs_reactor(self) -> bool:
        return self.calls_reusable or bool(self.reactor_steps)


class _Document(Struct, frozen=True):
    name: str = ""
    on: str | list[str] | dict[str, Any] = ""
    permissions: dict[str, str] | str = ""
    jobs: dict[str, Job] = {}


class Workflow(Struct, frozen=True):
    path: str
    text: str
    # Empty where the file gives none.
    name: str
    triggers: dict[str, Trigger]
    permissions: dict[str, str] | str
    jobs: dict[str, Job]

    @property
    def title(self) -> str:
        """What GitHub, and so a `workflow_run` trigger, calls it."""
        return self.name or self.path

    @property
    def is_reactors(self) -> bool:
        return self.path == WORKFLOW_PATH or any(job.runs_reactor for job in self.jobs.values())


class Workflows(Struct, frozen=True):
    by_path: dict[str, Workflow]
    # For each file that is no valid workflow, the reason.
    unreadable: dict[str, str]


def read_workflows(repo: Repo, commit: str, folders: Sequence[str] = (GITHUB_FOLDER,)) -> Workflows:
    by_path, unreadable = {}, {}
    for path, blob in repo.files(commit, *folders).items():
        file = PurePosixPath(path)
        if file.suffix not in (".yml", ".yaml") or str(file.parent) not in folders:
            continue
        try:
            by_path[path] = parse_workflow(path, repo.content(blob).decode("utf-8-sig"))
        except (yaml.YAMLError, ValueError) as error:
            unreadable[path] = " ".join(str(error).split())
    return Workflows(by_path, unreadable)


def parse_workflow(path: str, text: str) -> Workflow:
    # BaseLoader leaves every value as text. The others follow YAML 1.1, where the key `on` is true.
    document = msgspec.convert(yaml.load(text, Loader=yaml.BaseLoader) or {}, _Document)
    events = document.on if isinstance(document.on, dict) else dict.fromkeys(listed(document.on))
    return Workflow(
        path=path,
        text=text,
        name=document.name,
        triggers={
            event: msgspec.convert(filters, Trigger) if isinstance(filters, dict) else Trigger()
            for event, filters in events.items()
        },
        permissions=document.permissions,
        jobs=document.jobs,
    )


def passes_filter(name: str, patterns: Iterable[str]) -> bool:
    """Whether a trigger's list of patterns takes this name. The last one that matches decides."""
    passes = False
    for pattern in patterns:
        if re.fullmatch(_as_regex(pattern.removeprefix("!")), name):
            passes = not pattern.startswith("!")
    return passes


def literal_filter(name: str) -> str:
    """The pattern that takes this name alone. Unescaped, a name such as `C++` would stop the workflow."""
    return re.sub(r"[\\*?+\[\]!]", r"\\\g<0>", name)


def _as_regex(pattern: str) -> str:
    regex = ""
    for part in _PATTERN_PART.findall(pattern):
        can_repeat = regex != "" and regex[-1] not in "*?+"
        if part == "**":
            regex += ".*"
        elif part == "*":
            regex += "[^/]*"
        elif (part in ("?", "+") and can_repeat) or _is_character_class(part):
            regex += part
        else:
            regex += re.escape(part.removeprefix("\\") or part)
    return regex


def _is_character_class(part: str) -> bool:
    ranges = re.findall(r"(.)-(.)", part[1:-1])
    return len(part) > 2 and all(first <= last for first, last in ranges)
