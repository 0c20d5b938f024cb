"""Labels, people, milestone and auto-merge. The PR is open by now, so a failure here is a warning."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase

from reactor.forge.protocol import ForgeError, PullRequest
from reactor.workspace import Workspace

TRIGGER_LABEL = re.compile(r"backport\s+(\S+)", re.IGNORECASE)


def add_extras(
    workspace: Workspace, pull: PullRequest, upstream_labels: Sequence[str], is_new: bool, may_auto_merge: bool
) -> list[str]:
    github, settings = workspace.fork.forge, workspace.settings.pull_request
    assert github
    warnings: list[str] = []

    @contextmanager
    def optional(what: str) -> Iterator[None]:
        try:
            yield
        except ForgeError as error:
            warnings.append(f"Could not {what}: {error.message}")

    # A copied trigger label would have the backport backported in its turn.
    copied = (
        label
        for label in upstream_labels
        if not TRIGGER_LABEL.fullmatch(label) and any(fnmatchcase(label, each) for each in settings.copy_labels)
    )
    if labels := [label for label in dict.fromkeys((*settings.labels, *copied)) if label not in pull.labels]:
        with optional("add the labels"):
            github.add_labels(pull.number, labels)
    if settings.assignees and not pull.assignees:
        with optional("add the assignees"):
            assigned = {login.lower() for login in github.add_assignees(pull.number, settings.assignees)}
            warnings += [
                f"GitHub did not assign {each}." for each in settings.assignees if each.lower() not in assigned
            ]
    if settings.milestone and not pull.has_milestone:
        with optional("set the milestone"):
            github.set_milestone(pull.number, settings.milestone)
    # One by one, since a single name that GitHub refuses would fail them all.
    for reviewer in settings.reviewers if is_new else ():
        with optional(f"ask {reviewer} for a review"):
            github.request_review(pull.number, reviewer)
    if may_auto_merge and settings.auto_merge != "no" and not pull.auto_merge and not pull.draft:
        with optional("switch auto-merge on"):
            github.enable_auto_merge(pull, settings.auto_merge)
    return warnings
