"""What Reactor asks of a forge, and the values that come back. No decisions are made behind it."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Protocol

from msgspec import Struct

from reactor.errors import ReactorError
from reactor.model import Branch, CommitId

# What Reactor calls its commit status, and how the names of its branches start.
STATUS_CONTEXT = "reactor"
BRANCH_PREFIX = "reactor/"


class PullChange(Struct, frozen=True):
    """A PR's whole change, as the forge counts it."""

    paths: frozenset[str]
    lines: tuple[int, int]


class Comment(Struct, frozen=True):
    id: int
    body: str
    author: str | None
    by_bot: bool


class Issue(Struct, frozen=True):
    number: int
    url: str
    body: str
    is_open: bool
    author: str | None
    by_bot: bool
    labels: tuple[str, ...]


class ForgeError(ReactorError):
    def __init__(self, code: str, cause: str, status: int = 0, *, remedy: str = "") -> None:
        super().__init__(code, cause, remedy=remedy)
        self.status = status


class NoDraftsError(ForgeError):
    """The repository's plan has no draft PRs."""


class PullRequest(Struct, frozen=True):
    number: int
    url: str
    node_id: str
    title: str
    body: str
    is_open: bool
    merged: bool
    draft: bool
    base: Branch
    head: Branch
    head_sha: CommitId
    # False for a stranger's PR, whose branch lives in another repository.
    head_is_ours: bool
    merge_commit: CommitId | None
    updated: str
    author: str | None
    labels: tuple[str, ...]
    assignees: tuple[str, ...]
    has_milestone: bool
    auto_merge: bool
    commit_count: int | None
    file_count: int | None
    # Times are in UTC, as 2025-01-31T23:59:59Z, so that they compare as text.
    created: str = ""
    merged_at: str | None = None
    # False for a PR from another repository than the one that Reactor pushes to.
    head_is_pushable: bool = True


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
    # What started it, where the forge puts that into the name.
    event: str = ""

    @property
    def job(self) -> str:
        """The name that it has on any commit, whatever started it."""
        return self.name.removesuffix(f" ({self.event})")


class Rule(StrEnum):
    """The rules on a branch that bear on Reactor, by the names that GitHub's rulesets give them."""

    CREATION = "creation"
    UPDATE = "update"
    DELETION = "deletion"
    NON_FAST_FORWARD = "non_fast_forward"
    PULL_REQUEST = "pull_request"
    REQUIRED_SIGNATURES = "required_signatures"
    REQUIRED_LINEAR_HISTORY = "required_linear_history"
    MERGE_QUEUE = "merge_queue"


class RepositoryFacts(Struct, frozen=True):
    """What a repository allows. None stands where the forge does not tell this token."""

    slug: str
    may_push: bool | None
    allows_drafts: bool | None
    allows_auto_merge: bool | None
    # Out of "merge", "squash" and "rebase".
    merge_methods: frozenset[str] | None
    actions_may_create_pulls: bool | None = None
    # Such as {"contents": "write"}. Only for a run that signed in with an App's key.
    app_permissions: dict[str, str] | None = None


class Forge(Protocol):
    """One repository. Every PR that it returns is a PR of this repository, never of its parent."""

    @property
    def slug(self) -> str:
        """OWNER/NAME. It changes when the forge says that the repository has moved."""

    @property
    def head_slug(self) -> str:
        """The repository that Reactor's PRs come from."""

    def open_pulls_from(self, slug: str) -> None:
        """Names a fork of this repository as the one that holds Reactor's branches."""

    def about(self) -> RepositoryFacts: ...

    def rules(self, branch: Branch) -> frozenset[Rule]:
        """The rules for a branch, which need not exist, as far as the forge tells this token."""

    def workflow_state(self, file_name: str) -> str | None:
        """The workflow's state, such as "active" or "disabled_inactivity". None if the forge does not tell."""

    def own_login(self) -> str | None:
        """The user whom the token belongs to. None for the token of an App or a workflow."""

    def permission(self, login: str) -> str: ...

    # What a PR landed as.

    def pull(self, number: int) -> PullRequest | None: ...
    def is_issue(self, number: int) -> bool: ...
    def merged_as(self, number: int) -> CommitId | None:
        """The commit that merged the PR, or that closed it."""

    def pull_messages(self, number: int) -> list[str]:
        """The messages of the PR's own commits, oldest first, merges aside."""

    def pull_change(self, number: int) -> PullChange: ...
    def pulls_with_commit(self, sha: CommitId) -> list[PullRequest]: ...

    # Lists of PRs. `since` is a time in the form of `PullRequest.created`.

    def open_pull_from(self, branch: Branch) -> PullRequest | None: ...
    def open_pulls(self) -> list[PullRequest]: ...
    def closed_backports(self, since: str) -> list[PullRequest]:
        """The closed PRs, updated since then, that are Reactor's or mention a backport. Others may come too."""

    def merged_pulls(self, since: str, base: Branch | None = None, *, most: int | None = None) -> list[PullRequest]:
        """The merged PRs that were updated since that time. The earliest merge comes first.

        With `most`, the search ends once it has seen so many closed PRs, from the latest update back.
        """

    # Writing a PR.

    def create_pull(self, head: Branch, base: Branch, title: str, body: str, draft: bool) -> tuple[PullRequest, bool]:
        """Opens the PR. Returns it with True, or with False if another run was first. May raise NoDraftsError."""

    def edit_pull(self, number: int, **fields: str) -> None: ...
    def close_pull(self, number: int) -> None: ...
    def set_draft(self, pull: PullRequest, draft: bool) -> None:
        """Makes the PR a draft, or marks it as ready. May raise NoDraftsError."""

    def auto_merge(self, pull: PullRequest, method: str, head_sha: CommitId) -> bool:
        """Has the PR merged at this head, once its required checks pass. True if it was merged at once."""

    def is_in_merge_queue(self, pull: PullRequest) -> bool: ...
    def disable_auto_merge(self, pull: PullRequest) -> None: ...
    def add_labels(self, number: int, labels: Sequence[str]) -> None: ...
    def add_assignees(self, number: int, logins: Sequence[str]) -> list[str]:
        """Assigns people, and returns all who are assigned now. A forge may silently drop those without access."""

    def request_review(self, number: int, reviewer: str) -> None: ...
    def set_milestone(self, number: int, title: str) -> None: ...

    # A commit's checks.

    def checks(self, sha: CommitId) -> list[CiCheck]:
        """Check runs and commit statuses, Reactor's own among them. One name may come twice."""

    def has_running_suites(self, sha: CommitId) -> bool:
        """Whether CI may yet start a check on the commit that it has not announced."""

    def set_status(self, sha: CommitId, state: str, description: str) -> None: ...

    # Issues.

    def has_issues(self) -> bool:
        """False where the repository has them switched off, as a new fork does."""

    def issues(self, label: str | None = None) -> list[Issue]:
        """The open issues, oldest first. With a label, those that have it, closed ones too. Others may come too."""

    def create_issue(self, title: str, body: str) -> Issue: ...
    def edit_issue(self, number: int, **fields: str) -> None: ...

    # Comments.

    def comments(self, number: int) -> list[Comment]: ...
    def add_comment(self, number: int, body: str) -> int: ...
    def edit_comment(self, comment: int, body: str) -> None: ...
    def react(self, comment: int, content: str) -> None: ...
