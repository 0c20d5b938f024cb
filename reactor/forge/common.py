"""The calls and replies that Gitea took over from GitHub, written once for both."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import ClassVar
from urllib.parse import quote

from msgspec import Struct

from reactor.forge.api import RepositoryApi, RepositoryName
from reactor.forge.protocol import (
    STATUS_CONTEXT,
    CheckState,
    CiCheck,
    Comment,
    ForgeError,
    Issue,
    PullChange,
    PullRequest,
)
from reactor.model import Branch, CommitId

_STATUS_DESCRIPTION_CHARACTERS = 140
_STATUS_STATES = {
    "success": CheckState.SUCCESS,
    "failure": CheckState.FAILURE,
    "error": CheckState.FAILURE,
    # Only Gitea has these two states, and neither shows that a check passed.
    "skipped": CheckState.SKIPPED,
    "warning": CheckState.SKIPPED,
}


def in_utc(time: datetime | None) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if time else ""


# The forges' replies, cut down to the fields that Reactor reads. A field without a default must be there.


class UserReply(Struct):
    login: str
    type: str = "User"


class LabelReply(Struct):
    name: str


class IssueReply(Struct):
    assignees: list[UserReply] | None = None

    @property
    def logins(self) -> list[str]:
        return [user.login for user in self.assignees or ()]


class _ListedIssue(Struct):
    number: int
    html_url: str
    state: str
    user: UserReply | None
    body: str | None = None
    pull_request: object = None
    labels: list[LabelReply | str] | None = None

    def to_issue(self) -> Issue:
        return Issue(
            number=self.number,
            url=self.html_url,
            body=(self.body or "").replace("\r\n", "\n"),
            is_open=self.state == "open",
            author=self.user.login if self.user else None,
            by_bot=bool(self.user and self.user.type == "Bot"),
            labels=tuple(label if isinstance(label, str) else label.name for label in self.labels or ()),
        )


class _Features(Struct):
    has_issues: bool = True


class _Base(Struct):
    ref: Branch
    repo: RepositoryName


class _Head(Struct):
    ref: Branch
    sha: CommitId
    # None once the repository that the PR came from is deleted.
    repo: RepositoryName | None
    label: str | None = None


class PullReply(Struct):
    number: int
    html_url: str
    state: str
    title: str
    body: str | None
    base: _Base
    head: _Head
    user: UserReply | None
    labels: list[LabelReply] | None
    created_at: datetime
    updated_at: datetime
    merged_at: datetime | None
    node_id: str = ""
    draft: bool = False
    merge_commit_sha: CommitId | None = None
    assignees: list[UserReply] | None = None
    milestone: object = None
    auto_merge: object = None
    commits: int | None = None
    changed_files: int | None = None

    def to_pull(self, head_slug: str | None) -> PullRequest:
        """`head_slug` is the repository that Reactor pushes to, if not the PR's own."""
        source = self.head.repo.full_name.lower() if self.head.repo else None
        is_pushable = source == (head_slug or self.base.repo.full_name).lower()
        return PullRequest(
            number=self.number,
            url=self.html_url,
            node_id=self.node_id,
            title=self.title,
            body=(self.body or "").replace("\r\n", "\n"),
            is_open=self.state == "open",
            merged=self.merged_at is not None,
            draft=self.draft,
            base=self.base.ref,
            head=self.head.ref,
            head_sha=self.head.sha,
            head_is_ours=is_pushable or self.head.repo == self.base.repo,
            head_is_pushable=is_pushable,
            # Until the merge, this field holds a throw-away test commit.
            merge_commit=self.merge_commit_sha if self.merged_at else None,
            updated=in_utc(self.updated_at),
            author=self.user.login if self.user else None,
            labels=tuple(label.name for label in self.labels or ()),
            assignees=tuple(user.login for user in self.assignees or ()),
            has_milestone=bool(self.milestone),
            auto_merge=bool(self.auto_merge),
            commit_count=self.commits,
            file_count=self.changed_files,
            created=in_utc(self.created_at),
            merged_at=in_utc(self.merged_at) or None,
        )


class StatusReply(Struct, kw_only=True):
    """A commit status, without its state: each forge has its own name for that field."""

    context: str
    target_url: str | None = None
    description: str | None = None

    def to_check(self, state: str) -> CiCheck:
        return CiCheck(
            name=self.context,
            state=_STATUS_STATES.get(state, CheckState.PENDING),
            url=self.target_url or None,
            summary=self.description or "",
        )


class CommentReply(Struct):
    id: int
    user: UserReply | None
    body: str | None = None

    def to_comment(self) -> Comment:
        user = self.user
        return Comment(self.id, self.body or "", user.login if user else None, bool(user and user.type == "Bot"))


class _Permission(Struct):
    permission: str


class _Message(Struct):
    message: str


class _PullCommit(Struct):
    commit: _Message
    parents: list[object] | None


class _ChangedFile(Struct):
    filename: str
    additions: int
    deletions: int
    previous_filename: str | None = None


class _Milestone(Struct):
    title: str
    # GitHub names a milestone by its number. Gitea's have only an id.
    number: int | None = None
    id: int | None = None


def updated_since(pages: Iterable[list[PullRequest]], since: str, most: int | None = None) -> list[PullRequest]:
    """Reads pages of PRs, sorted by latest update, until one is older than `since` or there are `most`."""
    pulls: list[PullRequest] = []
    for page in pages:
        pulls += page
        if (pulls and pulls[-1].updated < since) or (most is not None and len(pulls) >= most):
            break
    return pulls


class CommonRepository(ABC):
    #: The query that keeps PRs out of a list of issues, where the forge has one.
    _only_issues: ClassVar[dict[str, str]] = {}

    def __init__(self, api: RepositoryApi) -> None:
        self._api = api
        self._head_slug: str | None = None

    @abstractmethod
    def _closed_pages(self, base: Branch | None = None) -> Iterator[list[PullRequest]]:
        """The closed PRs, the latest update first."""

    @abstractmethod
    def _comments(self, number: int) -> list[CommentReply]: ...

    @property
    def slug(self) -> str:
        return self._api.slug

    @property
    def head_slug(self) -> str:
        return self._head_slug or self.slug

    def open_pulls_from(self, slug: str) -> None:
        self._head_slug = None if slug.lower() == self.slug.lower() else slug

    def own_login(self) -> str | None:
        user = self._api.find("/user", UserReply, absent=(403, 404))
        return user.login if user else None

    def permission(self, login: str) -> str:
        permission = self._api.get(f"collaborators/{quote(login)}/permission", _Permission).permission
        return "admin" if permission == "owner" else permission

    def is_issue(self, number: int) -> bool:
        return self._api.find(f"issues/{number}", IssueReply) is not None

    def pull_messages(self, number: int) -> list[str]:
        commits = self._api.items(f"pulls/{number}/commits", _PullCommit)
        return [each.commit.message for each in commits if len(each.parents or ()) < 2]

    def pull_change(self, number: int) -> PullChange:
        files = self._api.items(f"pulls/{number}/files", _ChangedFile)
        paths = frozenset(path for file in files for path in (file.filename, file.previous_filename) if path)
        return PullChange(paths, (sum(file.additions for file in files), sum(file.deletions for file in files)))

    def merged_pulls(self, since: str, base: Branch | None = None, *, most: int | None = None) -> list[PullRequest]:
        closed = updated_since(self._closed_pages(base), since, most)
        merged = [pull for pull in closed if pull.merged and pull.updated >= since and base in (None, pull.base)]
        return sorted(merged, key=lambda pull: (pull.merged_at, pull.number))

    def edit_pull(self, number: int, **fields: str) -> None:
        self._api.write("PATCH", f"pulls/{number}", fields)

    def close_pull(self, number: int) -> None:
        self.edit_pull(number, state="closed")

    def request_review(self, number: int, reviewer: str) -> None:
        _, is_team, team = reviewer.partition("/")
        fields = {"team_reviewers": [team]} if is_team else {"reviewers": [reviewer]}
        self._api.write("POST", f"pulls/{number}/requested_reviewers", fields)

    def set_milestone(self, number: int, title: str) -> None:
        milestones = {each.title: each.number or each.id for each in self._api.items("milestones", _Milestone)}
        if milestones.get(title) is None:
            raise ForgeError("not-found", f"{self.slug} has no open milestone {title!r}.")
        self._api.write("PATCH", f"issues/{number}", {"milestone": milestones[title]})

    def set_status(self, sha: CommitId, state: str, description: str) -> None:
        fields = {
            "state": state,
            "context": STATUS_CONTEXT,
            "description": description[:_STATUS_DESCRIPTION_CHARACTERS],
        }
        self._api.write("POST", f"statuses/{sha}", fields)

    def has_issues(self) -> bool:
        return self._api.get("", _Features).has_issues

    def issues(self, label: str | None = None) -> list[Issue]:
        return [each.to_issue() for each in self._issues(label)]

    def create_issue(self, title: str, body: str) -> Issue:
        def already_there() -> _ListedIssue | None:
            return next((issue for issue in self._issues(None) if issue.body == body), None)

        fields = {"title": title, "body": body}
        return self._api.write_and_read("POST", "issues", fields, _ListedIssue, earlier_result=already_there).to_issue()

    def edit_issue(self, number: int, **fields: str) -> None:
        self._api.write("PATCH", f"issues/{number}", fields)

    def _qualified(self, branch: Branch) -> str:
        return f"{self.head_slug.partition('/')[0]}:{branch}"

    def _issues(self, label: str | None) -> list[_ListedIssue]:
        query = {"state": "all", "labels": label} if label else {"state": "open"}
        listed = self._api.items("issues", _ListedIssue, **query, **self._only_issues)
        return sorted((each for each in listed if each.pull_request is None), key=lambda each: each.number)

    def comments(self, number: int) -> list[Comment]:
        return [each.to_comment() for each in self._comments(number)]

    def add_comment(self, number: int, body: str) -> int:
        def already_there() -> CommentReply | None:
            return next((comment for comment in self._comments(number) if comment.body == body), None)

        path = f"issues/{number}/comments"
        return self._api.write_and_read("POST", path, {"body": body}, CommentReply, earlier_result=already_there).id

    def edit_comment(self, comment: int, body: str) -> None:
        self._api.write("PATCH", f"issues/comments/{comment}", {"body": body})

    def react(self, comment: int, content: str) -> None:
        self._api.write("POST", f"issues/comments/{comment}/reactions", {"content": content})
