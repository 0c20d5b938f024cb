"""One repository on GitHub, behind the forge protocol."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import quote

from msgspec import Struct

from reactor.forge.common import (
    CommentReply,
    CommonRepository,
    IssueReply,
    PullReply,
    StatusReply,
    updated_since,
)
from reactor.forge.github.api import GitHubApi
from reactor.forge.github.queries import is_in_merge_queue, plan_has_drafts, search_closed_backports
from reactor.forge.protocol import CheckState, CiCheck, ForgeError, NoDraftsError, PullRequest, RepositoryFacts, Rule
from reactor.model import Branch, CommitId

# Any other conclusion, such as `cancelled` or `action_required`, has judged nothing yet.
_CHECK_RUN_STATES = {
    "success": CheckState.SUCCESS,
    "failure": CheckState.FAILURE,
    "timed_out": CheckState.FAILURE,
    "startup_failure": CheckState.FAILURE,
    "skipped": CheckState.SKIPPED,
    "neutral": CheckState.SKIPPED,
}
_PAGE_SIZE = 100
_NOT_TOLD = (403, 404)

# GitHub tells these refusals apart by their wording alone.
_NOTHING_TO_WAIT_FOR = re.compile(r"(clean|unstable|has_hooks) status|protected branch rules", re.IGNORECASE)
_NO_DRAFTS = re.compile(r"draft pull requests are not supported|permission to convert the pull request", re.IGNORECASE)
_ACTIONS_MAY_NOT = re.compile(r"actions is not permitted to create", re.IGNORECASE)


class _Permissions(Struct):
    push: bool | None = None


class _Repository(Struct):
    full_name: str
    private: bool
    # GitHub tells the rest only to some tokens.
    permissions: _Permissions | None = None
    allow_auto_merge: bool | None = None
    allow_merge_commit: bool = False
    allow_squash_merge: bool = False
    allow_rebase_merge: bool = False


class _ActionsPermissions(Struct):
    can_approve_pull_request_reviews: bool | None = None


class _Rule(Struct):
    type: str


class _Workflow(Struct):
    state: str


class _IssueEvent(Struct):
    event: str
    commit_id: CommitId | None = None


class _Status(StatusReply):
    state: str


class _CheckRunOutput(Struct):
    title: str | None = None


class _CheckRun(Struct):
    name: str
    conclusion: str | None
    html_url: str | None = None
    details_url: str | None = None
    output: _CheckRunOutput | None = None

    def to_check(self) -> CiCheck:
        return CiCheck(
            name=self.name,
            state=_CHECK_RUN_STATES.get(self.conclusion or "", CheckState.PENDING),
            url=self.html_url or self.details_url or None,
            summary=(self.output.title if self.output else None) or "",
        )


class _SuiteApp(Struct):
    slug: str = ""


class _CheckSuite(Struct):
    status: str | None
    latest_check_runs_count: int
    app: _SuiteApp | None = None

    @property
    def is_running(self) -> bool:
        # An App that never runs leaves its suite queued for ever. Actions makes one only for a workflow that starts.
        is_in_use = self.latest_check_runs_count > 0 or (self.app is not None and self.app.slug == "github-actions")
        return self.status != "completed" and (is_in_use or self.status == "in_progress")


class GitHubRepository(CommonRepository):
    _api: GitHubApi

    def about(self) -> RepositoryFacts:
        found = self._api.get("", _Repository)
        allowed = {
            "merge": found.allow_merge_commit,
            "squash": found.allow_squash_merge,
            "rebase": found.allow_rebase_merge,
        }
        actions = self._api.find("actions/permissions/workflow", _ActionsPermissions, _NOT_TOLD)
        return RepositoryFacts(
            slug=found.full_name,
            # For the token of an App or a workflow, this field does not reflect what the token may do.
            may_push=found.permissions.push if self.own_login() and found.permissions else None,
            allows_drafts=plan_has_drafts(self._api) if found.private else True,
            allows_auto_merge=found.allow_auto_merge,
            merge_methods=frozenset(method for method in allowed if allowed[method]) or None,
            actions_may_create_pulls=actions.can_approve_pull_request_reviews if actions else None,
            app_permissions=self._api.app_permissions,
        )

    def rules(self, branch: Branch) -> frozenset[Rule]:
        try:
            kinds = {rule.type for rule in self._api.items(f"rules/branches/{quote(branch, safe='')}", _Rule)}
        except ForgeError as error:
            if error.status not in _NOT_TOLD:
                raise
            kinds = set()  # A private repository on a free plan has no rulesets.
        return frozenset(rule for rule in Rule if rule in kinds)

    def workflow_state(self, file_name: str) -> str | None:
        workflow = self._api.find(f"actions/workflows/{quote(file_name)}", _Workflow, _NOT_TOLD)
        return workflow.state if workflow else None

    def pull(self, number: int) -> PullRequest | None:
        found = self._api.find(f"pulls/{number}", PullReply)
        return found.to_pull(self._head_slug) if found else None

    def merged_as(self, number: int) -> CommitId | None:
        events = self._api.items(f"issues/{number}/events", _IssueEvent)
        merges = [each for each in events if each.event == "merged"]
        endings = merges or [each for each in events if each.event == "closed"]
        return endings[-1].commit_id if endings else None

    def pulls_with_commit(self, sha: CommitId) -> list[PullRequest]:
        listed = self._api.items(f"commits/{sha}/pulls", PullReply)
        # A fork is also given the PRs of its parent.
        return [
            each.to_pull(self._head_slug) for each in listed if each.base.repo.full_name.lower() == self.slug.lower()
        ]

    def open_pull_from(self, branch: Branch) -> PullRequest | None:
        found = self._open_from(branch)
        return found.to_pull(self._head_slug) if found else None

    def open_pulls(self) -> list[PullRequest]:
        return [each.to_pull(self._head_slug) for each in self._api.items("pulls", PullReply, state="open")]

    def closed_backports(self, since: str) -> list[PullRequest]:
        # The latest come from the list, because the search's index lags behind.
        pages = self._closed_pages()
        latest = next(pages)
        if latest and latest[-1].updated < since:
            return latest
        older = None
        if len(latest) == _PAGE_SIZE:
            with suppress(ForgeError):
                older = search_closed_backports(self._api, since, self._head_slug)
        if older is None:
            older = updated_since(pages, since)
        return list({pull.number: pull for pull in (*older, *latest)}.values())

    def create_pull(self, head: Branch, base: Branch, title: str, body: str, draft: bool) -> tuple[PullRequest, bool]:
        fields = {"head": head, "base": base, "title": title, "body": body, "draft": draft}
        if self._head_slug:
            # Where both repositories have one owner, the owner's name does not tell them apart.
            fields |= {"head": self._qualified(head), "head_repo": self._head_slug}
        try:
            made = self._api.write_and_read(
                "POST", "pulls", fields, PullReply, earlier_result=lambda: self._open_from(head)
            )
        except ForgeError as error:
            if _NO_DRAFTS.search(error.cause):
                raise NoDraftsError(error.code, error.cause, error.status) from error
            if _ACTIONS_MAY_NOT.search(error.cause):
                remedy = (
                    'Tick "Allow GitHub Actions to create and approve pull requests" in Settings > Actions > '
                    "General, of the repository and of its organisation. Or sign in as an App."
                )
                raise ForgeError(error.code, error.cause, error.status, remedy=remedy) from error
            if error.status == 422 and (existing := self.open_pull_from(head)):
                return existing, False
            raise
        return made.to_pull(self._head_slug), True

    def set_draft(self, pull: PullRequest, draft: bool) -> None:
        try:
            self._mutate("convertPullRequestToDraft" if draft else "markPullRequestReadyForReview", pull)
        except ForgeError as error:
            if _NO_DRAFTS.search(error.cause):
                raise NoDraftsError(error.code, error.cause) from error
            raise

    def auto_merge(self, pull: PullRequest, method: str, head_sha: CommitId) -> bool:
        try:
            self._mutate("enablePullRequestAutoMerge", pull, mergeMethod=method.upper(), expectedHeadOid=head_sha)
        except ForgeError as error:
            if not _NOTHING_TO_WAIT_FOR.search(error.cause):
                raise
        else:
            return False

        def is_merged() -> bool:
            now = self.pull(pull.number)
            return now is not None and now.merged

        fields = {"sha": head_sha, "merge_method": method}
        try:
            self._api.write("PUT", f"pulls/{pull.number}/merge", fields, has_arrived=is_merged)
        except ForgeError as error:
            if "merge queue" not in error.cause.lower():
                raise
            self._mutate("enqueuePullRequest", pull, expectedHeadOid=head_sha)
            return False
        return True

    def is_in_merge_queue(self, pull: PullRequest) -> bool:
        return is_in_merge_queue(self._api, pull.number)

    def disable_auto_merge(self, pull: PullRequest) -> None:
        self._mutate("disablePullRequestAutoMerge", pull)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        self._api.write("POST", f"issues/{number}/labels", {"labels": labels})

    def add_assignees(self, number: int, logins: Sequence[str]) -> list[str]:
        return self._api.write_and_read("POST", f"issues/{number}/assignees", {"assignees": logins}, IssueReply).logins

    def checks(self, sha: CommitId) -> list[CiCheck]:
        try:
            runs = self._api.items(f"commits/{sha}/check-runs", _CheckRun, "check_runs")
            statuses = self._api.items(f"commits/{sha}/status", _Status, "statuses")
        except ForgeError as error:
            if error.status != 403:
                raise
            remedy = "`tests.ci` needs `checks: read` and `statuses: read`. Give them to the workflow or the App."
            raise ForgeError(error.code, error.cause, error.status, remedy=remedy) from error
        # A cancelled run counts only until another run of its name takes its place.
        replaced = {run.name for run in runs if run.conclusion != "cancelled"}
        standing = [run for run in runs if run.conclusion != "cancelled" or run.name not in replaced]
        return [*(run.to_check() for run in standing), *(status.to_check(status.state) for status in statuses)]

    def has_running_suites(self, sha: CommitId) -> bool:
        return any(
            suite.is_running for suite in self._api.items(f"commits/{sha}/check-suites", _CheckSuite, "check_suites")
        )

    def _open_from(self, branch: Branch) -> PullReply | None:
        slug = self.slug
        listed = self._api.items("pulls", PullReply, head=self._qualified(branch), state="open")
        if self.slug != slug:  # The repository has moved, so the question named the wrong owner.
            return self._open_from(branch)
        named = (each for each in listed if each.head.ref == branch)
        return next((each for each in named if each.to_pull(self._head_slug).head_is_pushable), None)

    def _closed_pages(self, base: Branch | None = None) -> Iterator[list[PullRequest]]:
        query = {"state": "closed", "sort": "updated", "direction": "desc"}
        if base:
            query["base"] = base
        for page in self._api.pages("pulls", PullReply, **query):
            yield [each.to_pull(self._head_slug) for each in page]

    def _comments(self, number: int) -> list[CommentReply]:
        return self._api.items(f"issues/{number}/comments", CommentReply)

    def _mutate(self, name: str, pull: PullRequest, **more: str) -> None:
        self._api.mutate(name, {"pullRequestId": pull.node_id, **more})
