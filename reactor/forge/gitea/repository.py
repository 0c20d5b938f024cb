"""One repository on Gitea or Forgejo, behind the forge protocol."""

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from reactor.forge.common import (
    CommentReply,
    CommonRepository,
    IssueReply,
    LabelReply,
    PullReply,
    StatusReply,
    UserReply,
    updated_since,
)
from reactor.forge.protocol import BRANCH_PREFIX, CiCheck, ForgeError, NoDraftsError, PullRequest, RepositoryFacts, Rule
from reactor.model import Branch, CommitId

# Gitea takes a PR for a draft if its title has such a prefix. Callers get the title without it.
_DRAFT_PREFIX = "WIP: "
_ANY_DRAFT_PREFIX = re.compile(r"^(?:WIP:|\[WIP\])\s*", re.IGNORECASE)
_NEW_LABEL_COLOUR = "#ededed"
_SCHEDULED, _CANCELLED = "pull_scheduled_merge", "pull_cancel_scheduled_merge"
# Its Actions name a status `WORKFLOW / JOB (EVENT)`.
_EVENT = re.compile(r" / .* \((push|pull_request\w*|schedule|workflow_dispatch|release)\)$")
# They report a cancelled job as a failure, and before May 2025 a skipped one as a success. Only the words tell.
_STATE_OF_WORDS = {"Has been skipped": "skipped", "Has been cancelled": "pending"}


class _Permissions(Struct):
    push: bool


class _Repository(Struct):
    full_name: str
    permissions: _Permissions
    allow_merge_commits: bool
    allow_squash_merge: bool
    allow_rebase: bool


class _Status(StatusReply):
    id: int
    status: str

    def read(self) -> CiCheck:
        event = _EVENT.search(self.context)
        state = _STATE_OF_WORDS.get(self.description or "", self.status)
        return replace(self.to_check(state), event=event[1] if event else "")


class _TimelineEvent(Struct):
    type: str


class _Protection(Struct):
    rule_name: str
    enable_push: bool
    require_signed_commits: bool
    enable_force_push: bool = False

    def covers(self, branch: Branch) -> bool:
        """In Gitea's patterns, only `**` goes past a slash."""
        pattern = re.escape(self.rule_name).replace(r"\*\*", ".*").replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
        return re.fullmatch(pattern, branch) is not None


class GiteaRepository(CommonRepository):
    _only_issues: ClassVar[dict[str, str]] = {"type": "issues"}

    def about(self) -> RepositoryFacts:
        found = self._api.get("", _Repository)
        allowed = {"merge": found.allow_merge_commits, "squash": found.allow_squash_merge, "rebase": found.allow_rebase}
        return RepositoryFacts(
            slug=found.full_name,
            may_push=found.permissions.push,
            allows_drafts=True,
            allows_auto_merge=True,
            merge_methods=frozenset(method for method in allowed if allowed[method]),
        )

    def rules(self, branch: Branch) -> frozenset[Rule]:
        """Gitea tells only an admin. The first protection that covers the branch applies."""
        protections = self._api.find("branch_protections", list[_Protection], absent=(403, 404)) or ()
        found = next((each for each in protections if each.covers(branch)), None)
        if found is None:
            return frozenset()
        rules = {
            Rule.DELETION: True,
            Rule.CREATION: not found.enable_push,
            Rule.NON_FAST_FORWARD: not found.enable_force_push,
            Rule.REQUIRED_SIGNATURES: found.require_signed_commits,
        }
        return frozenset(rule for rule in rules if rules[rule])

    def workflow_state(self, file_name: str) -> str | None:
        return None

    def pull(self, number: int) -> PullRequest | None:
        reply = self._api.find(f"pulls/{number}", PullReply)
        return self._with_auto_merge(self._read_pull(reply)) if reply else None

    def merged_as(self, number: int) -> CommitId | None:
        pull = self.pull(number)
        return pull.merge_commit if pull else None

    def pull_messages(self, number: int) -> list[str]:
        return super().pull_messages(number)[::-1]

    def pulls_with_commit(self, sha: CommitId) -> list[PullRequest]:
        """Gitea knows a PR only by the last commit that it landed as."""
        reply = self._api.find(f"commits/{sha}/pull", PullReply)
        return [self._read_pull(reply)] if reply else []

    def open_pull_from(self, branch: Branch) -> PullRequest | None:
        found = self._open_from(branch)
        return self._with_auto_merge(self._read_pull(found)) if found else None

    def open_pulls(self) -> list[PullRequest]:
        return [
            self._with_auto_merge(self._read_pull(reply)) for reply in self._api.items("pulls", PullReply, state="open")
        ]

    def closed_backports(self, since: str) -> list[PullRequest]:
        return updated_since(self._closed_pages(), since)

    def create_pull(self, head: Branch, base: Branch, title: str, body: str, draft: bool) -> tuple[PullRequest, bool]:
        source = self._qualified(head) if self._head_slug else head
        fields = {"head": source, "base": base, "title": _DRAFT_PREFIX + title if draft else title, "body": body}
        try:
            made = self._api.write_and_read(
                "POST", "pulls", fields, PullReply, earlier_result=lambda: self._open_from(head)
            )
        except ForgeError as error:
            if error.status == 409 and (existing := self.open_pull_from(head)):
                return existing, False
            raise
        pull = self._read_pull(made)
        if draft:
            self._check_is_draft(pull)
        return pull, True

    def edit_pull(self, number: int, **fields: str) -> None:
        if "title" in fields and self._current(number).draft:
            fields["title"] = _DRAFT_PREFIX + fields["title"]
        super().edit_pull(number, **fields)

    def set_draft(self, pull: PullRequest, draft: bool) -> None:
        title = self._current(pull.number).title
        fields = {"title": _DRAFT_PREFIX + title if draft else title}
        edited = self._api.write_and_read("PATCH", f"pulls/{pull.number}", fields, PullReply)
        if draft:
            self._check_is_draft(self._read_pull(edited))

    def auto_merge(self, pull: PullRequest, method: str, head_sha: CommitId) -> bool:
        # A scheduled merge takes any head, so the merge that names one is tried first.
        path, fields = f"pulls/{pull.number}/merge", {"Do": method, "head_commit_id": head_sha}
        try:
            self._api.write("POST", path, fields, has_arrived=lambda: self._current(pull.number).merged)
        except ForgeError as error:
            # Branch protection holds it back.
            if error.status != 405 or self._current(pull.number).head_sha != head_sha:
                raise
        else:
            return True
        scheduled = {**fields, "merge_when_checks_succeed": True}
        self._api.write("POST", path, scheduled, has_arrived=lambda: self._is_scheduled(pull.number))
        return False

    def is_in_merge_queue(self, pull: PullRequest) -> bool:
        return False

    def disable_auto_merge(self, pull: PullRequest) -> None:
        try:
            self._api.write("DELETE", f"pulls/{pull.number}/merge")
        except ForgeError as error:
            if error.status != 404:
                raise

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        path = f"issues/{number}/labels"
        added = {label.name for label in self._api.write_and_read("POST", path, {"labels": labels}, list[LabelReply])}
        # Gitea drops an unknown label in silence, where GitHub makes it.
        if unknown := [name for name in labels if name not in added]:
            for name in unknown:
                self._api.write("POST", "labels", {"name": name, "color": _NEW_LABEL_COLOUR})
            self._api.write("POST", path, {"labels": unknown})

    def add_assignees(self, number: int, logins: Sequence[str]) -> list[str]:
        # One name that Gitea refuses would fail them all, and the list replaces the one before.
        assignable = {user.login.lower() for user in self._api.get("assignees", list[UserReply])}
        wanted = [*self._current(number).assignees, *(login for login in logins if login.lower() in assignable)]
        return self._api.write_and_read("PATCH", f"issues/{number}", {"assignees": wanted}, IssueReply).logins

    def checks(self, sha: CommitId) -> list[CiCheck]:
        history = sorted(self._api.items(f"statuses/{sha}", _Status, sort="leastindex"), key=lambda status: status.id)
        latest = {status.context: status for status in history}
        return [status.read() for status in latest.values()]

    def has_running_suites(self, sha: CommitId) -> bool:
        return False  # Its Actions give each job a status when the workflow starts.

    def _read_pull(self, reply: PullReply) -> PullRequest:
        return replace(
            reply.to_pull(self._head_slug),
            title=_ANY_DRAFT_PREFIX.sub("", reply.title),
            # Once the branch is deleted, only the label holds its name.
            head=Branch(reply.head.label or reply.head.ref),
        )

    def _open_from(self, branch: Branch) -> PullReply | None:
        # Gitea cannot be asked for one head.
        for page in self._api.pages("pulls", PullReply, state="open"):
            for reply in page:
                pull = self._read_pull(reply)
                if pull.head == branch and pull.head_is_pushable:
                    return reply
        return None

    def _closed_pages(self, base: Branch | None = None) -> Iterator[list[PullRequest]]:
        for page in self._api.pages("pulls", PullReply, state="closed", sort="recentupdate"):
            yield [self._read_pull(reply) for reply in page]

    def _comments(self, number: int) -> list[CommentReply]:
        return self._api.get(f"issues/{number}/comments", list[CommentReply])  # This list has no pages.

    def _current(self, number: int) -> PullRequest:
        return self._read_pull(self._api.get(f"pulls/{number}", PullReply))

    def _check_is_draft(self, pull: PullRequest) -> None:
        if not pull.draft:
            self._api.write("PATCH", f"pulls/{pull.number}", {"title": pull.title})
            raise NoDraftsError(
                "gitea", f"This server does not take a title that starts with {_DRAFT_PREFIX!r} as a draft."
            )

    def _with_auto_merge(self, pull: PullRequest) -> PullRequest:
        """Fills in `auto_merge`. That costs a call, so it is done only for Reactor's own open PRs."""
        if not (pull.is_open and pull.head.startswith(BRANCH_PREFIX)):
            return pull
        return replace(pull, auto_merge=self._is_scheduled(pull.number))

    def _is_scheduled(self, number: int) -> bool:
        """Whether the PR is set to merge when its checks pass, which Gitea shows only in its timeline."""
        is_scheduled = False
        for event in self._api.items(f"issues/{number}/timeline", _TimelineEvent):
            if event.type in (_SCHEDULED, _CANCELLED):
                is_scheduled = event.type == _SCHEDULED
        return is_scheduled
