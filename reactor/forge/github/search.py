"""Finds a repository's closed backport PRs by search, where listing all its closed PRs would take too many calls."""

from typing import Any

from reactor.forge.github.api import GitHubApi
from reactor.forge.protocol import BRANCH_PREFIX, PullRequest

_MOST_RESULTS = 1000
# Together: Reactor's own PRs, and those of people that name a pick or hold a revision line.
_TERMS = (f"head:{BRANCH_PREFIX}", f"-head:{BRANCH_PREFIX} in:title,body reactor OR cherry OR backport")
_QUERY = """
query($terms: String!, $after: String) {
  search(query: $terms, type: ISSUE, first: 100, after: $after) {
    issueCount
    pageInfo { hasNextPage endCursor }
    nodes {
      ... on PullRequest {
        id number url title body isDraft createdAt updatedAt mergedAt
        baseRefName headRefName headRefOid isCrossRepository
        author { login }
        mergeCommit { oid }
      }
    }
  }
}
"""


def search_closed_backports(api: GitHubApi, since: str) -> list[PullRequest] | None:
    """None where there are more than a search gives."""
    pulls = []
    for terms in _TERMS:
        variables = {"terms": f"repo:{api.slug} is:pr is:closed updated:>={since} {terms}", "after": None}
        while True:
            found = api.graphql("a search", _QUERY, variables)["search"]
            if found["issueCount"] > _MOST_RESULTS:
                return None
            pulls += [_read_node(node) for node in found["nodes"] if node]
            if not found["pageInfo"]["hasNextPage"]:
                break
            variables["after"] = found["pageInfo"]["endCursor"]
    return pulls


def _read_node(node: dict[str, Any]) -> PullRequest:
    """Without labels, people and counts, which the ledger does not read."""
    return PullRequest(
        number=node["number"],
        url=node["url"],
        node_id=node["id"],
        title=node["title"],
        body=node["body"].replace("\r\n", "\n"),
        is_open=False,
        merged=node["mergedAt"] is not None,
        draft=node["isDraft"],
        base=node["baseRefName"],
        head=node["headRefName"],
        head_sha=node["headRefOid"],
        head_is_ours=not node["isCrossRepository"],
        merge_commit=(node["mergeCommit"] or {}).get("oid"),
        updated=node["updatedAt"],
        author=(node["author"] or {}).get("login"),
        labels=(),
        assignees=(),
        has_milestone=False,
        auto_merge=False,
        commit_count=None,
        file_count=None,
        created=node["createdAt"],
        merged_at=node["mergedAt"],
    )
