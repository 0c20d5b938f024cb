"""Labels, people and the milestone. The PR is open by now, so a failure here is a warning."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase

from reactor.forge.protocol import Forge, ForgeError, PullRequest
from reactor.settings.schema import PullRequests

TRIGGER_LABEL = re.compile(r"backport\s+(\S+)", re.IGNORECASE)


def add_extras(
    forge: Forge, settings: PullRequests, pull: PullRequest, upstream_labels: Sequence[str], *, is_new: bool
) -> list[str]:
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
            forge.add_labels(pull.number, labels)
    if settings.assignees and not pull.assignees:
        with optional("add the assignees"):
            assigned = {login.lower() for login in forge.add_assignees(pull.number, settings.assignees)}
            warnings += [
                f"The forge did not assign {each}." for each in settings.assignees if each.lower() not in assigned
            ]
    if settings.milestone and not pull.has_milestone:
        with optional("set the milestone"):
            forge.set_milestone(pull.number, settings.milestone)
    # One by one, since a single name that GitHub refuses would fail them all.
    for reviewer in settings.reviewers if is_new else ():
        with optional(f"ask {reviewer} for a review"):
            forge.request_review(pull.number, reviewer)
    return warnings
