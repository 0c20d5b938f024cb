"""The questions that only GitHub's GraphQL API answers."""

from datetime import datetime

from msgspec import Struct

from reactor.forge.common import UserReply, in_utc
from reactor.forge.github.api import GitHubApi
from reactor.forge.protocol import BRANCH_PREFIX, ForgeError, PullRequest
from reactor.model import Branch, CommitId

_MOST_RESULTS = 1000
# The first search finds Reactor's own PRs. The second finds people's PRs that name a pick or hold a revision line.
_TERMS = (f"head:{BRANCH_PREFIX}", f"-head:{BRANCH_PREFIX} in:title,body reactor OR cherry OR backport")
_SEARCH_QUERY = """
query($terms: String!, $after: String) {
  search(query: $terms, type: ISSUE, first: 100, after: $after) {
    issueCount
    pageInfo { hasNextPage endCursor }
    nodes {
      ... on PullRequest {
        id number url title body isDraft createdAt updatedAt mergedAt
        baseRefName headRefName headRefOid isCrossRepository
        author { login }
        headRepository { nameWithOwner }
        mergeCommit { oid }
      }
    }
  }
}
"""
_QUEUE_QUERY = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { isInMergeQueue } }
}
"""
_PLAN_QUERY = """
query($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) { planFeatures { draftPullRequests } }
}
"""


class _HeadRepository(Struct, rename="camel"):
    name_with_owner: str


class _MergeCommit(Struct):
    oid: CommitId


class _FoundPull(Struct, rename="camel"):
    id: str
    number: int
    url: str
    title: str
    body: str
    is_draft: bool
    created_at: datetime
    updated_at: datetime
    merged_at: datetime | None
    base_ref_name: Branch
    head_ref_name: Branch
    head_ref_oid: CommitId
    is_cross_repository: bool
    author: UserReply | None
    merge_commit: _MergeCommit | None
    head_repository: _HeadRepository | None = None

    def to_pull(self, head_slug: str | None) -> PullRequest:
        """Leaves out the labels, the assignees and the counts, which the ledger does not read."""
        source = self.head_repository.name_with_owner.lower() if self.head_repository else ""
        is_pushable = source == head_slug.lower() if head_slug else not self.is_cross_repository
        return PullRequest(
            number=self.number,
            url=self.url,
            node_id=self.id,
            title=self.title,
            body=self.body.replace("\r\n", "\n"),
            is_open=False,
            merged=self.merged_at is not None,
            draft=self.is_draft,
            base=self.base_ref_name,
            head=self.head_ref_name,
            head_sha=self.head_ref_oid,
            head_is_ours=is_pushable or not self.is_cross_repository,
            head_is_pushable=is_pushable,
            merge_commit=self.merge_commit.oid if self.merge_commit else None,
            updated=in_utc(self.updated_at),
            author=self.author.login if self.author else None,
            labels=(),
            assignees=(),
            has_milestone=False,
            auto_merge=False,
            commit_count=None,
            file_count=None,
            created=in_utc(self.created_at),
            merged_at=in_utc(self.merged_at) or None,
        )


class _PageInfo(Struct, rename="camel"):
    has_next_page: bool
    end_cursor: str | None


class _SearchPage(Struct, rename="camel"):
    issue_count: int
    page_info: _PageInfo
    nodes: list[_FoundPull | None]


class _SearchReply(Struct):
    search: _SearchPage


class _PlanFeatures(Struct, rename="camel"):
    draft_pull_requests: bool


class _Plan(Struct, rename="camel"):
    plan_features: _PlanFeatures


class _PlanReply(Struct):
    repository: _Plan


class _Queued(Struct, rename="camel"):
    is_in_merge_queue: bool


class _QueuedPull(Struct, rename="camel"):
    pull_request: _Queued


class _QueueReply(Struct):
    repository: _QueuedPull


def search_closed_backports(api: GitHubApi, since: str, head_slug: str | None) -> list[PullRequest] | None:
    """Finds the closed backport PRs in a few calls, where listing all closed PRs would take many.

    Returns None if there are more than a search can give.
    """
    pulls = []
    for terms in _TERMS:
        variables = {"terms": f"repo:{api.slug} is:pr is:closed updated:>={since} {terms}", "after": None}
        while True:
            page = api.graphql("a search", _SEARCH_QUERY, variables, _SearchReply).search
            if page.issue_count > _MOST_RESULTS:
                return None
            pulls += [found.to_pull(head_slug) for found in page.nodes if found]
            if not page.page_info.has_next_page:
                break
            variables["after"] = page.page_info.end_cursor
    return pulls


def plan_has_drafts(api: GitHubApi) -> bool | None:
    """Whether the owner's plan allows draft PRs in a private repository. None if GitHub does not tell this token."""
    owner, _, name = api.slug.partition("/")
    try:
        answer = api.graphql("the plan's features", _PLAN_QUERY, {"owner": owner, "name": name}, _PlanReply)
    except ForgeError:
        return None
    return answer.repository.plan_features.draft_pull_requests


def is_in_merge_queue(api: GitHubApi, number: int) -> bool:
    owner, _, name = api.slug.partition("/")
    variables = {"owner": owner, "name": name, "number": number}
    try:
        answer = api.graphql("the merge queue", _QUEUE_QUERY, variables, _QueueReply)
    except ForgeError:
        return False  # An older Enterprise Server has no queue. Where there is one, it refuses a push all the same.
    return answer.repository.pull_request.is_in_merge_queue
