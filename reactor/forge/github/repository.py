"""One repository on GitHub, in the few calls that Reactor needs. No decisions are made here."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from reactor.forge.github.client import Client
from reactor.forge.protocol import (
    STATUS_CONTEXT,
    CheckState,
    CiCheck,
    Comment,
    ForgeError,
    NoDraftsError,
    PullChange,
    PullRequest,
    RepositoryFacts,
)

_CHECK_RUN_STATES = {
    "success": CheckState.SUCCESS,
    "failure": CheckState.FAILURE,
    "timed_out": CheckState.FAILURE,
    "startup_failure": CheckState.FAILURE,
    "skipped": CheckState.SKIPPED,
    "neutral": CheckState.SKIPPED,
}
_STATUS_STATES = {"success": CheckState.SUCCESS, "failure": CheckState.FAILURE, "error": CheckState.FAILURE}
_MERGE_METHOD_FIELDS = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}
_NOTHING_TO_WAIT_FOR = re.compile(r"(clean|unstable|has_hooks) status|protected branch rules", re.IGNORECASE)
_NO_DRAFTS = re.compile(r"draft pull requests are not supported", re.IGNORECASE)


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
        created=data.get("created_at") or "",
        merged_at=data.get("merged_at"),
    )


class Repository:
    def __init__(self, client: Client, slug: str) -> None:
        self.slug = slug
        self._client = client
        self._root = f"/repos/{slug}"

    def about(self) -> RepositoryFacts:
        data = self._client.request("GET", self._root)
        methods = frozenset(method for method, field in _MERGE_METHOD_FIELDS.items() if data.get(field))
        return RepositoryFacts(
            slug=data["full_name"],
            default_branch=data["default_branch"],
            is_private=data["private"],
            is_fork=data["fork"],
            may_push=data.get("permissions", {}).get("push") if self.own_login() else None,
            allows_drafts=None if data["private"] else True,
            allows_auto_merge=data.get("allow_auto_merge"),
            merge_methods=methods or None,
            actions_may_create_pulls=self._if_told("/actions/permissions/workflow").get(
                "can_approve_pull_request_reviews"
            ),
        )

    def workflow_state(self, file_name: str) -> str | None:
        return self._if_told(f"/actions/workflows/{quote(file_name)}").get("state")

    def _if_told(self, path: str) -> dict[str, Any]:
        try:
            return dict(self._client.request("GET", self._root + path))
        except ForgeError as error:
            if error.status in (403, 404):
                return {}
            raise

    def checks(self, sha: str) -> list[CiCheck]:
        try:
            runs = self._client.items(f"{self._root}/commits/{sha}/check-runs", "check_runs")
            statuses = self._client.items(f"{self._root}/commits/{sha}/status", "statuses")
        except ForgeError as error:
            if error.status != 403:
                raise
            remedy = "`tests.ci` needs `checks: read` and `statuses: read`. Give them to the workflow or the App."
            raise ForgeError(
                "permission", f"The token may not read the checks of {self.slug}. {remedy}", 403
            ) from error
        # A cancelled run has judged nothing: it is pending, unless another run of that name took its place.
        replaced = {run["name"] for run in runs if run["conclusion"] != "cancelled"}
        checks = [
            CiCheck(
                run["name"],
                _CHECK_RUN_STATES.get(run["conclusion"], CheckState.PENDING),
                run["html_url"],
                run.get("output", {}).get("title") or "",
                run["started_at"] or "",
            )
            for run in runs
            if run["conclusion"] != "cancelled" or run["name"] not in replaced
        ]
        return checks + [
            CiCheck(
                each["context"],
                _STATUS_STATES.get(each["state"], CheckState.PENDING),
                each["target_url"],
                each["description"] or "",
                each["created_at"],
            )
            for each in statuses
        ]

    def closed_backports(self, since: str) -> list[PullRequest]:
        return self.closed_pulls(since)

    def merged_pulls(self, since: str, base: str | None = None) -> list[PullRequest]:
        closed = self.closed_pulls(since, **({"base": base} if base else {}))
        merged = [pull for pull in closed if pull.merged and pull.updated >= since]
        return sorted(merged, key=lambda pull: (pull.merged_at, pull.number))

    def close_pull(self, number: int) -> None:
        self.edit_pull(number, state="closed")

    def auto_merge(self, pull: PullRequest, method: str, head_sha: str) -> bool:
        try:
            self._mutate("enablePullRequestAutoMerge", pull, mergeMethod=method.upper(), expectedHeadOid=head_sha)
        except ForgeError as error:
            if not _NOTHING_TO_WAIT_FOR.search(error.message):
                raise
            self._client.request(
                "PUT", f"{self._root}/pulls/{pull.number}/merge", {"sha": head_sha, "merge_method": method}
            )
            return True
        return False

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
        listed = self._client.items(f"{self._root}/commits/{sha}/pulls")
        return [_pull(data) for data in listed if data["base"]["repo"]["full_name"].lower() == self.slug.lower()]

    def open_pull_from(self, branch: str) -> PullRequest | None:
        owner = self.slug.partition("/")[0]
        listed = map(_pull, self._client.items(f"{self._root}/pulls", head=f"{owner}:{branch}", state="open"))
        return next((pull for pull in listed if pull.head == branch and pull.head_is_ours), None)

    def open_pulls(self) -> list[PullRequest]:
        return [_pull(data) for data in self._client.items(f"{self._root}/pulls", state="open")]

    def closed_pulls(self, since: str, **query: str) -> list[PullRequest]:
        """At least those that were updated since an ISO date."""
        pulls: list[PullRequest] = []
        for page in self._client.pages(
            f"{self._root}/pulls", state="closed", sort="updated", direction="desc", **query
        ):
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
            if _NO_DRAFTS.search(error.message):
                raise NoDraftsError("no-drafts", error.message, error.status) from error
            if error.status == 422 and (existing := self.open_pull_from(head)):
                return existing, False
            raise
        return made if isinstance(made, PullRequest) else _pull(made), True

    def edit_pull(self, number: int, **fields: str) -> None:
        self._client.request("PATCH", f"{self._root}/pulls/{number}", fields)

    def set_draft(self, pull: PullRequest, draft: bool) -> None:
        try:
            self._mutate("convertPullRequestToDraft" if draft else "markPullRequestReadyForReview", pull)
        except ForgeError as error:
            if _NO_DRAFTS.search(error.message):
                raise NoDraftsError("no-drafts", error.message) from error
            raise

    def enable_auto_merge(self, pull: PullRequest, method: str) -> None:
        self.auto_merge(pull, method, pull.head_sha)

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

    def _mutate(self, name: str, pull: PullRequest, **more: str) -> None:
        query = (
            f"mutation($input: {name[0].upper()}{name[1:]}Input!) {{ {name}(input: $input) {{ clientMutationId }} }}"
        )
        self._client.graphql(query, input={"pullRequestId": pull.node_id, **more})
