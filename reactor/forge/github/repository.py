"""One repository on GitHub, in the few calls that Reactor needs. No decisions are made here."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from reactor.forge.github.client import Client
from reactor.forge.protocol import STATUS_CONTEXT, Comment, ForgeError, PullChange, PullRequest


def _pull(data: dict[str, Any]) -> PullRequest:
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
        updated=data.get("updated_at") or "",
        author=(data.get("user") or {}).get("login"),
        labels=tuple(label["name"] for label in data.get("labels") or ()),
        assignees=tuple(user["login"] for user in data.get("assignees") or ()),
        has_milestone=bool(data.get("milestone")),
        auto_merge=bool(data.get("auto_merge")),
        commit_count=data.get("commits"),
        file_count=data.get("changed_files"),
    )


class Repository:
    def __init__(self, client: Client, slug: str) -> None:
        self.slug = slug
        self._client = client
        self._root = f"/repos/{slug}"

    def about(self) -> dict[str, Any]:
        return dict(self._client.request("GET", self._root))

    def pull(self, number: int) -> PullRequest | None:
        data = self._find(f"/pulls/{number}")
        return _pull(data) if data else None

    def is_issue(self, number: int) -> bool:
        return self._find(f"/issues/{number}") is not None

    def merged_as(self, number: int) -> str | None:
        events = self._client.items(f"{self._root}/issues/{number}/events")
        return next((event.get("commit_id") for event in events if event["event"] == "merged"), None)

    def pull_messages(self, number: int) -> list[str]:
        """The messages of the PR's own commits, merges aside. GitHub lists at most 250."""
        commits = self._client.items(f"{self._root}/pulls/{number}/commits")
        return [commit["commit"]["message"] for commit in commits if len(commit.get("parents", ())) < 2]

    def pull_change(self, number: int) -> PullChange:
        files = self._client.items(f"{self._root}/pulls/{number}/files")
        paths = {file[key] for file in files for key in ("filename", "previous_filename") if file.get(key)}
        added, removed = (sum(file.get(key, 0) for file in files) for key in ("additions", "deletions"))
        return PullChange(frozenset(paths), (added, removed))

    def pulls_with_commit(self, sha: str) -> list[PullRequest]:
        return [_pull(data) for data in self._client.items(f"{self._root}/commits/{sha}/pulls")]

    def open_pull_from(self, branch: str) -> PullRequest | None:
        owner = self.slug.partition("/")[0]
        listed = map(_pull, self._client.items(f"{self._root}/pulls", head=f"{owner}:{branch}", state="open"))
        return next((pull for pull in listed if pull.head == branch and pull.head_is_ours), None)

    def open_pulls(self) -> list[PullRequest]:
        return [_pull(data) for data in self._client.items(f"{self._root}/pulls", state="open")]

    def closed_pulls(self, since: str) -> list[PullRequest]:
        """At least those that were updated since an ISO date."""
        pulls: list[PullRequest] = []
        for page in self._client.pages(f"{self._root}/pulls", state="closed", sort="updated", direction="desc"):
            pulls += map(_pull, page)
            if pulls and pulls[-1].updated < since:
                break
        return pulls

    def create_pull(self, head: str, base: str, title: str, body: str, draft: bool) -> tuple[PullRequest, bool]:
        """The PR, and whether this call made it rather than a run beside it."""
        fields = {"head": head, "base": base, "title": title, "body": body, "draft": draft}
        try:
            made = self._client.request("POST", f"{self._root}/pulls", fields, look=lambda: self.open_pull_from(head))
        except ForgeError as error:
            if error.status == 422 and (existing := self.open_pull_from(head)):
                return existing, False
            raise
        return made if isinstance(made, PullRequest) else _pull(made), True

    def edit_pull(self, number: int, **fields: str) -> None:
        self._client.request("PATCH", f"{self._root}/pulls/{number}", fields)

    def set_draft(self, pull: PullRequest, draft: bool) -> None:
        self._mutate("convertPullRequestToDraft" if draft else "markPullRequestReadyForReview", pull)

    def enable_auto_merge(self, pull: PullRequest, method: str) -> None:
        self._mutate("enablePullRequestAutoMerge", pull, f", mergeMethod: {method.upper()}")

    def disable_auto_merge(self, pull: PullRequest) -> None:
        self._mutate("disablePullRequestAutoMerge", pull)

    def set_status(self, sha: str, state: str, description: str) -> None:
        fields = {"state": state, "context": STATUS_CONTEXT, "description": description[:140]}
        self._client.request("POST", f"{self._root}/statuses/{sha}", fields)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        self._client.request("POST", f"{self._root}/issues/{number}/labels", {"labels": labels})

    def add_assignees(self, number: int, logins: Sequence[str]) -> list[str]:
        """Who is assigned now. GitHub drops people without access in silence."""
        issue = self._client.request("POST", f"{self._root}/issues/{number}/assignees", {"assignees": logins})
        return [user["login"] for user in issue.get("assignees") or ()]

    def request_review(self, number: int, reviewer: str) -> None:
        _, is_team, team = reviewer.partition("/")
        fields = {"team_reviewers": [team]} if is_team else {"reviewers": [reviewer]}
        self._client.request("POST", f"{self._root}/pulls/{number}/requested_reviewers", fields)

    def set_milestone(self, number: int, title: str) -> None:
        milestones = {item["title"]: item["number"] for item in self._client.items(f"{self._root}/milestones")}
        if title not in milestones:
            raise ForgeError("not-found", f"{self.slug} has no open milestone {title!r}.")
        self._client.request("PATCH", f"{self._root}/issues/{number}", {"milestone": milestones[title]})

    def permission(self, login: str) -> str:
        return str(self._client.request("GET", f"{self._root}/collaborators/{quote(login)}/permission")["permission"])

    def own_login(self) -> str | None:
        """None for the token of an App or a workflow, which is no user."""
        try:
            return str(self._client.request("GET", "/user")["login"])
        except ForgeError as error:
            if error.status in (403, 404):
                return None
            raise

    def react(self, comment: int, content: str) -> None:
        self._client.request("POST", f"{self._root}/issues/comments/{comment}/reactions", {"content": content})

    def comments(self, number: int) -> list[Comment]:
        listed = self._client.items(f"{self._root}/issues/{number}/comments")
        pairs = ((item, item.get("user") or {}) for item in listed)
        return [
            Comment(c["id"], c.get("body") or "", user.get("login"), user.get("type") == "Bot") for c, user in pairs
        ]

    def add_comment(self, number: int, body: str) -> int:
        def already_there() -> dict[str, int] | None:
            return next(({"id": comment.id} for comment in self.comments(number) if comment.body == body), None)

        path = f"{self._root}/issues/{number}/comments"
        return int(self._client.request("POST", path, {"body": body}, look=already_there)["id"])

    def edit_comment(self, comment: int, body: str) -> None:
        self._client.request("PATCH", f"{self._root}/issues/comments/{comment}", {"body": body})

    def _find(self, path: str) -> Any:
        try:
            return self._client.request("GET", self._root + path)
        except ForgeError as error:
            if error.status in (404, 410):
                return None
            raise

    def _mutate(self, name: str, pull: PullRequest, more: str = "") -> None:
        call = f"{name}(input: {{pullRequestId: $id{more}}}) {{ clientMutationId }}"
        self._client.graphql(f"mutation($id: ID!) {{ {call} }}", id=pull.node_id)
