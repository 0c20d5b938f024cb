"""The calls and replies that Gitea took over from GitHub, written once for both."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from reactor.forge.api import RepositoryApi
from reactor.forge.protocol import STATUS_CONTEXT, CheckState, CiCheck, Comment, ForgeError, PullChange, PullRequest

_STATUS_DESCRIPTION_CHARACTERS = 140
_STATUS_STATES = {
    "success": CheckState.SUCCESS,
    "failure": CheckState.FAILURE,
    "error": CheckState.FAILURE,
    # Gitea's own two. Neither proves anything.
    "skipped": CheckState.SKIPPED,
    "warning": CheckState.SKIPPED,
}


def in_utc(time: str | None) -> str:
    return datetime.fromisoformat(time).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if time else ""


def read_pull(data: dict[str, Any]) -> PullRequest:
    head_repository, base_repository = (data[side].get("repo") or {} for side in ("head", "base"))
    head_name = head_repository.get("full_name")
    return PullRequest(
        number=data["number"],
        url=data["html_url"],
        node_id=data.get("node_id", ""),
        title=data.get("title") or "",
        body=(data.get("body") or "").replace("\r\n", "\n"),
        is_open=data["state"] == "open",
        merged=bool(data.get("merged_at")),
        draft=bool(data.get("draft")),
        base=data["base"]["ref"],
        head=data["head"]["ref"],
        head_sha=data["head"]["sha"],
        head_is_ours=head_name is not None and head_name == base_repository.get("full_name"),
        # Until the merge, this field holds a throw-away test commit.
        merge_commit=data.get("merge_commit_sha") if data.get("merged_at") else None,
        updated=in_utc(data.get("updated_at")),
        author=(data.get("user") or {}).get("login"),
        labels=tuple(label["name"] for label in data.get("labels") or ()),
        assignees=tuple(user["login"] for user in data.get("assignees") or ()),
        has_milestone=bool(data.get("milestone")),
        auto_merge=bool(data.get("auto_merge")),
        commit_count=data.get("commits"),
        file_count=data.get("changed_files"),
        created=in_utc(data.get("created_at")),
        merged_at=in_utc(data.get("merged_at")) or None,
    )


def read_status(data: dict[str, Any], state: str) -> CiCheck:
    return CiCheck(
        name=data["context"],
        state=_STATUS_STATES.get(state, CheckState.PENDING),
        url=data.get("target_url") or None,
        summary=data.get("description") or "",
        time=in_utc(data.get("created_at")),
    )


def updated_since(pages: Iterable[list[PullRequest]], since: str, most: int | None = None) -> list[PullRequest]:
    """Reads pages that start with the latest update, as far as is needed."""
    pulls: list[PullRequest] = []
    for page in pages:
        pulls += page
        if (pulls and pulls[-1].updated < since) or (most is not None and len(pulls) >= most):
            break
    return pulls


class CommonRepository(ABC):
    def __init__(self, api: RepositoryApi) -> None:
        self._api = api

    @abstractmethod
    def _closed_pages(self, base: str | None = None) -> Iterator[list[PullRequest]]:
        """The closed PRs, the latest update first."""

    @abstractmethod
    def _comments(self, number: int) -> list[Any]: ...

    @property
    def slug(self) -> str:
        return self._api.slug

    def own_login(self) -> str | None:
        user = self._api.find("/user", absent=(403, 404))
        return user["login"] if user else None

    def permission(self, login: str) -> str:
        permission = self._api.request("GET", f"collaborators/{quote(login)}/permission")["permission"]
        return "admin" if permission == "owner" else str(permission)

    def is_issue(self, number: int) -> bool:
        return self._api.find(f"issues/{number}") is not None

    def pull_messages(self, number: int) -> list[str]:
        commits = self._api.items(f"pulls/{number}/commits")
        return [commit["commit"]["message"] for commit in commits if len(commit.get("parents", ())) < 2]

    def pull_change(self, number: int) -> PullChange:
        files = self._api.items(f"pulls/{number}/files")
        paths = {file[key] for file in files for key in ("filename", "previous_filename") if file.get(key)}
        added, removed = (sum(file.get(key, 0) for file in files) for key in ("additions", "deletions"))
        return PullChange(frozenset(paths), (added, removed))

    def merged_pulls(self, since: str, base: str | None = None, *, most: int | None = None) -> list[PullRequest]:
        closed = updated_since(self._closed_pages(base), since, most)
        merged = [pull for pull in closed if pull.merged and pull.updated >= since and base in (None, pull.base)]
        return sorted(merged, key=lambda pull: (pull.merged_at, pull.number))

    def edit_pull(self, number: int, **fields: str) -> None:
        self._api.request("PATCH", f"pulls/{number}", fields)

    def close_pull(self, number: int) -> None:
        self.edit_pull(number, state="closed")

    def request_review(self, number: int, reviewer: str) -> None:
        _, is_team, team = reviewer.partition("/")
        fields = {"team_reviewers": [team]} if is_team else {"reviewers": [reviewer]}
        self._api.request("POST", f"pulls/{number}/requested_reviewers", fields)

    def set_milestone(self, number: int, title: str) -> None:
        # Gitea's milestones have only an id.
        milestones = {item["title"]: item.get("number") or item["id"] for item in self._api.items("milestones")}
        if title not in milestones:
            raise ForgeError("not-found", f"{self.slug} has no open milestone {title!r}.")
        self._api.request("PATCH", f"issues/{number}", {"milestone": milestones[title]})

    def set_status(self, sha: str, state: str, description: str) -> None:
        fields = {
            "state": state,
            "context": STATUS_CONTEXT,
            "description": description[:_STATUS_DESCRIPTION_CHARACTERS],
        }
        self._api.request("POST", f"statuses/{sha}", fields)

    def comments(self, number: int) -> list[Comment]:
        comments = []
        for data in self._comments(number):
            user = data.get("user") or {}
            comments.append(Comment(data["id"], data.get("body") or "", user.get("login"), user.get("type") == "Bot"))
        return comments

    def add_comment(self, number: int, body: str) -> int:
        def already_there() -> dict[str, int] | None:
            return next(({"id": comment.id} for comment in self.comments(number) if comment.body == body), None)

        return int(self._api.request("POST", f"issues/{number}/comments", {"body": body}, look=already_there)["id"])

    def edit_comment(self, comment: int, body: str) -> None:
        self._api.request("PATCH", f"issues/comments/{comment}", {"body": body})

    def react(self, comment: int, content: str) -> None:
        self._api.request("POST", f"issues/comments/{comment}/reactions", {"content": content})
