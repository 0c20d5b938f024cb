"""The GraphQL calls of the test server. As on GitHub, a refusal is a 200 with `errors`."""

import re


class GraphQLError(Exception):
    pass


def graphql(server, body):
    name, variables = re.search(r"\{\s*(\w+)\(", body["query"])[1], body["variables"]
    try:
        with server.lock:
            if name == "search":
                answer = search(server, variables["terms"], int(variables["after"] or 0))
            elif name == "repository":
                repo = server.repositories[f"{variables['owner']}/{variables['name']}"]
                answer = {
                    "planFeatures": {"draftPullRequests": repo.allows_drafts},
                    "pullRequest": {"isInMergeQueue": variables.get("number") in (repo.merge_queue or ())},
                }
            else:
                answer = mutate(server, name, body["query"], variables["input"])
        return {"data": {name: answer}}
    except GraphQLError as error:
        return {"data": {name: None}, "errors": [{"type": "UNPROCESSABLE", "message": str(error)}]}


def search(server, terms, start):
    """It knows only the qualifiers that Reactor uses."""
    form = r"repo:(\S+) is:pr is:closed updated:>=(\S+) (-?)head:(\S+)(?: in:title,body (.+))?"
    slug, since, negated, prefix, words = re.fullmatch(form, terms).groups()
    repo = server.repositories[slug]
    found = [
        pull
        for pull in repo.pulls.values()
        if pull.state == "closed"
        and pull.updated >= since
        and pull.head.startswith(prefix) != bool(negated)
        and (not words or re.search(rf"(?i)\b({words.replace(' OR ', '|')})\b", f"{pull.title} {pull.body}"))
    ]
    return {
        "issueCount": len(found),
        "pageInfo": {"hasNextPage": start + 100 < min(len(found), 1000), "endCursor": str(start + 100)},
        "nodes": [node(server, repo, pull) for pull in found[start : start + 100]],
    }


def node(server, repo, pull):
    return {
        "id": f"{repo.slug}:{pull.number}",
        "number": pull.number,
        "url": f"{server.url}/{repo.slug}/pull/{pull.number}",
        "title": pull.title,
        "body": pull.body or "",
        "isDraft": pull.draft,
        "createdAt": pull.created,
        "updatedAt": pull.updated,
        "mergedAt": (pull.merged_at or pull.updated) if pull.merge_commit else None,
        "baseRefName": pull.base,
        "headRefName": pull.head,
        "headRefOid": pull.head_sha,
        "isCrossRepository": pull.head_repository != repo.slug,
        "headRepository": {"nameWithOwner": pull.head_repository},
        "author": pull.author and {"login": pull.author},
        "mergeCommit": pull.merge_commit and {"oid": pull.merge_commit},
    }


def mutate(server, name, query, fields):
    assert f"$input: {name[0].upper()}{name[1:]}Input!" in query
    slug, _, number = fields["pullRequestId"].partition(":")
    repo = server.repositories[slug]
    pull = repo.pulls[int(number)]
    if name == "enablePullRequestAutoMerge":
        enable_auto_merge(repo, pull, fields)
    elif name == "enqueuePullRequest":
        repo.merge_queue.append(pull.number)
    elif name == "disablePullRequestAutoMerge":
        pull.auto_merge = None
    elif name == "convertPullRequestToDraft":
        if not repo.allows_drafts:
            raise GraphQLError(
                f"bot does not have permission to convert the pull request {fields['pullRequestId']} to draft."
            )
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
