"""The GraphQL calls of the test server. As on GitHub, a refusal is a 200 with `errors`."""

import re

from tests.support.github_api import NO_DRAFTS


class GraphQLError(Exception):
    pass


def graphql(server, body):
    name = re.search(r"\{\s*(\w+)\(", body["query"])[1]
    try:
        with server.lock:
            return {"data": {name: mutate(server, name, body["query"], body["variables"]["input"])}}
    except GraphQLError as error:
        return {"data": {name: None}, "errors": [{"type": "UNPROCESSABLE", "message": str(error)}]}


def mutate(server, name, query, fields):
    assert f"$input: {name[0].upper()}{name[1:]}Input!" in query
    slug, _, number = fields["pullRequestId"].partition(":")
    repo = server.repositories[slug]
    pull = repo.pulls[int(number)]
    if name == "enablePullRequestAutoMerge":
        enable_auto_merge(repo, pull, fields)
    elif name == "disablePullRequestAutoMerge":
        pull.auto_merge = None
    elif name == "convertPullRequestToDraft":
        if not repo.allows_drafts:
            raise GraphQLError(NO_DRAFTS)
        pull.draft, pull.auto_merge = True, None
    else:
        assert name == "markPullRequestReadyForReview"
        pull.draft = False
    return {"clientMutationId": None}


def enable_auto_merge(repo, pull, fields):
    method = {"MERGE": "merge", "SQUASH": "squash", "REBASE": "rebase"}[fields["mergeMethod"]]
    if not repo.allows_auto_merge:
        raise GraphQLError("Pull request Auto merge is not allowed for this repository")
    if method not in repo.merge_methods:
        raise GraphQLError(f"Merge method {method} merging is not allowed on this repository")
    if pull.draft:
        raise GraphQLError("Pull request Pull request is in draft state")
    if fields.get("expectedHeadOid", repo.tip(pull.head)) != repo.tip(pull.head):
        raise GraphQLError("Head branch was modified. Review and try the merge again.")
    if not repo.required_check_pending:
        raise GraphQLError("Pull request Pull request is in clean status")
    pull.auto_merge = method
