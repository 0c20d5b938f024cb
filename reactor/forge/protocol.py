"""What Reactor asks of a forge, and the values that come back. No decisions are made behind it."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, Protocol

from msgspec import Struct

from reactor.errors import ReactorError

STATUS_CONTEXT = "reactor"


class PullChange(Struct, frozen=True):
    """A PR's whole change, as GitHub counts it."""

    paths: frozenset[str]
    lines: tuple[int, int]


class Comment(Struct, frozen=True):
    id: int
    body: str
    author: str | None
    by_bot: bool


class ForgeError(ReactorError):
    def __init__(self, code: str, message: str, status: int = 0) -> None:
        super().__init__(code, message)
        self.status = status


class PullRequest(Struct, frozen=True):
    number: int
    url: str
    node_id: str
    title: str
    body: str
    is_open: bool
    merged: bool
    draft: bool
    base: str
    head: str
    head_sha: str
    # False for a stranger's PR, whose branch lives in another repository.
    head_is_ours: bool
    merge_commit: str | None
    updated: str
    author: str | None
    labels: tuple[str, ...]
    assignees: tuple[str, ...]
    has_milestone: bool
    auto_merge: bool
    commit_count: int | None
    file_count: int | None


class CheckState(StrEnum):
    PENDING = "pending"
    SUCCESS = "success"
    FAILURE = "failure"
    SKIPPED = "skipped"


class CiCheck(Struct, frozen=True):
    """A check run or a commit status."""

    name: str
    state: CheckState
    url: str | None = None
    summary: str = ""


class Forge(Protocol):
    """One repository."""

    slug: str

    def about(self) -> dict[str, Any]: ...
    def pull(self, number: int) -> PullRequest | None: ...
    def is_issue(self, number: int) -> bool: ...
    def merged_as(self, number: int) -> str | None: ...
    def pull_messages(self, number: int) -> list[str]: ...
    def pull_change(self, number: int) -> PullChange: ...
    def pulls_with_commit(self, sha: str) -> list[PullRequest]: ...
    def open_pull_from(self, branch: str) -> PullRequest | None: ...
    def open_pulls(self) -> list[PullRequest]: ...
    def closed_pulls(self, since: str) -> list[PullRequest]: ...
    def create_pull(self, head: str, base: str, title: str, body: str, draft: bool) -> tuple[PullRequest, bool]: ...
    def edit_pull(self, number: int, **fields: str) -> None: ...
    def set_draft(self, pull: PullRequest, draft: bool) -> None: ...
    def enable_auto_merge(self, pull: PullRequest, method: str) -> None: ...
    def disable_auto_merge(self, pull: PullRequest) -> None: ...
    def set_status(self, sha: str, state: str, description: str) -> None: ...
    def add_labels(self, number: int, labels: Sequence[str]) -> None: ...
    def add_assignees(self, number: int, logins: Sequence[str]) -> list[str]: ...
    def request_review(self, number: int, reviewer: str) -> None: ...
    def set_milestone(self, number: int, title: str) -> None: ...
    def permission(self, login: str) -> str: ...
    def own_login(self) -> str | None: ...
    def react(self, comment: int, content: str) -> None: ...
    def comments(self, number: int) -> list[Comment]: ...
    def add_comment(self, number: int, body: str) -> int: ...
    def edit_comment(self, comment: int, body: str) -> None: ...
