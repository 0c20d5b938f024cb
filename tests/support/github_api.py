"""The REST and GraphQL calls of the test server, with the refusals that GitHub gives."""

from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

from tests.support.hosted import now

ROUTES = {}
REPO = "/repos/{owner}/{repo}"


class RefusalError(Exception):
    def __init__(self, status, message, errors=None):
        self.status = status
        self.body = {"message": message, **({"errors": errors} if errors else {})}


def route(verb, template, status=200):
    def register(handler):
        ROUTES[verb, template] = handler, status
        return handler

    return register


def invalid(**error):
    return RefusalError(422, "Validation Failed", [{"resource": "PullRequest", **error}])


def user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def label(name):
    return {"name": name}


def find_pull(call):
    number = int(call.path.get("pull_number") or call.path["issue_number"])
    if number not in call.repo.pulls:
        raise RefusalError(404, "Not Found")
    return call.repo.pulls[number]


def listed_pull(call, pull, repo=None):
    repo = repo or call.repo
    is_live = pull.state == "open" and pull.head_repository == repo.slug
    return {
        "number": pull.number,
        "node_id": f"{repo.slug}:{pull.number}",
        "html_url": f"{call.server.url}/{repo.slug}/pull/{pull.number}",
        "state": pull.state,
        "title": pull.title,
        "body": pull.body,
        "draft": pull.draft,
        "user": user(pull.author or "ghost"),
        "updated_at": pull.updated,
        "created_at": pull.created,
        "merged_at": (pull.merged_at or pull.updated) if pull.merge_commit else None,
        "merge_commit_sha": pull.merge_commit or "7e57" * 10,
        "labels": list(map(label, pull.labels)),
        "assignees": list(map(user, pull.assignees)),
        "milestone": pull.milestone and {"number": pull.milestone},
        "auto_merge": pull.auto_merge and {"merge_method": pull.auto_merge},
        "head": {
            "ref": pull.head,
            "sha": (is_live and repo.tip(pull.head)) or pull.head_sha,
            "repo": {"full_name": pull.head_repository},
        },
        "base": {"ref": pull.base, "repo": {"full_name": repo.slug}},
    }


def whole_pull(call, pull):
    return {**listed_pull(call, pull), "merged": bool(pull.merge_commit), "commits": len(pull.commits)}


def issue(call, number):
    pull = call.repo.pulls.get(number)
    return {"number": number, "assignees": list(map(user, pull.assignees if pull else ()))}


def comment(each):
    return {"id": each["id"], "body": each["body"], "user": user(each["author"])}


@route("GET", "/user")
def own_user(call):
    if call.login.endswith("[bot]"):
        raise RefusalError(403, "Resource not accessible by integration")
    return {**user(call.login), "user_view_type": "private", "two_factor_authentication": True}


@route("GET", REPO)
def repository(call):
    repo = call.repo
    return {
        "full_name": repo.slug,
        "default_branch": "main",
        "private": repo.is_private,
        "fork": repo.parent is not None,
        "has_issues": repo.has_issues,
        "permissions": {"push": repo.permissions.get(call.login) in ("write", "admin")},
        "allow_auto_merge": repo.allows_auto_merge,
        "allow_merge_commit": "merge" in repo.merge_methods,
        "allow_squash_merge": "squash" in repo.merge_methods,
        "allow_rebase_merge": "rebase" in repo.merge_methods,
    }


@route("GET", f"{REPO}/actions/permissions/workflow")
def workflow_permissions(call):
    if call.repo.permissions.get(call.login) != "admin":
        raise RefusalError(403, "Must have admin rights to Repository.")
    return {"can_approve_pull_request_reviews": call.repo.actions_may_create_pulls}


@route("GET", f"{REPO}/actions/workflows/{{workflow_id}}")
def workflow(call):
    if call.path["workflow_id"] not in call.repo.workflow_states:
        raise RefusalError(404, "Not Found")
    return {"state": call.repo.workflow_states[call.path["workflow_id"]]}


@route("GET", f"{REPO}/rules/branches/{{branch}}")
def rules(call):
    return [{"type": rule} for pattern, rule in call.repo.rules if fnmatchcase(call.path["branch"], pattern)]


@route("GET", f"{REPO}/installation")
def installation(call):
    assert call.repo
    return {"id": 7, "permissions": call.server.app_permissions}


@route("POST", "/app/installations/{installation_id}/access_tokens", 201)
def mint_token(call):
    token = f"minted-installation-token-{len(call.server.tokens)}"
    call.server.tokens[token] = "app[bot]"
    expiry = datetime.now(UTC) + timedelta(seconds=call.server.app_token_seconds)
    return {"token": token, "expires_at": expiry.strftime("%Y-%m-%dT%H:%M:%SZ")}


@route("GET", f"{REPO}/pulls")
def list_pulls(call):
    owner, qualified, branch = call.query.get("head", "").partition(":")
    pulls = [
        pull
        for pull in call.repo.pulls.values()
        if call.query.get("state", "open") in ("all", pull.state)
        and call.query.get("base", pull.base) == pull.base
        and (not qualified or (pull.head == branch and pull.head_repository.startswith(f"{owner}/")))
    ]
    pulls.sort(
        key=lambda pull: (pull.updated if call.query.get("sort") == "updated" else "", pull.number), reverse=True
    )
    return [listed_pull(call, pull) for pull in call.page_of(pulls)]


@route("POST", f"{REPO}/pulls", 201)
def create_pull(call):
    repo, body = call.repo, {**call.body, "head": call.body["head"].rpartition(":")[2]}
    if call.login == "github-actions[bot]" and not repo.actions_may_create_pulls:
        raise RefusalError(403, "GitHub Actions is not permitted to create or approve pull requests.")
    if body["draft"] and not repo.allows_drafts:
        raise RefusalError(422, "Draft pull requests are not supported in this repository.")
    source = call.server.repositories[body.get("head_repo", repo.slug)]
    assert call.body["head"].rpartition(":")[0] in ("", source.slug.partition("/")[0])
    if not source.tip(body["head"]):
        raise invalid(field="head", code="invalid")
    if any(
        (pull.head, pull.base, pull.head_repository) == (body["head"], body["base"], source.slug)
        for pull in repo.open_pulls()
    ):
        raise invalid(code="custom", message=f"A pull request already exists for {body['head']}.")
    if not source.git("rev-list", "-1", f"{body['base']}..{body['head']}"):
        raise invalid(code="custom", message=f"No commits between {body['base']} and {body['head']}")
    check_sizes(body)
    pull = repo.add_pull(
        body["title"], body["head"], base=body["base"], body=body["body"], draft=body["draft"], author=call.login
    )
    pull.head_repository, pull.head_sha = source.slug, source.tip(pull.head)
    return whole_pull(call, pull)


def check_sizes(body):
    for name, most in (("body", 65536), ("title", 256)):
        if len(body.get(name, "")) > most:
            raise invalid(code="custom", message=f"{name} is too long (maximum is {most} characters)")


@route("GET", f"{REPO}/pulls/{{pull_number}}")
def get_pull(call):
    return whole_pull(call, find_pull(call))


@route("PATCH", f"{REPO}/pulls/{{pull_number}}")
def edit_pull(call):
    check_sizes(call.body)
    vars(find_pull(call)).update(call.body, updated=now())
    return get_pull(call)


@route("GET", f"{REPO}/pulls/{{pull_number}}/commits")
def pull_commits(call):
    shas = call.page_of(find_pull(call).commits[:250])
    messages = call.repo.git("log", "--no-walk=unsorted", "-z", "--format=%B", *shas).split("\0")
    return [
        {"sha": sha, "commit": {"message": text.strip()}, "parents": [{}]}
        for sha, text in zip(shas, messages, strict=False)
    ]


@route("GET", f"{REPO}/pulls/{{pull_number}}/files")
def pull_files(call):
    pull = find_pull(call)
    rows = (
        line.split("\t") for line in call.repo.git("diff", "--numstat", pull.fork_point, pull.commits[-1]).splitlines()
    )
    return call.page_of(
        [{"filename": path, "additions": int(added), "deletions": int(removed)} for added, removed, path in rows]
    )


@route("POST", f"{REPO}/pulls/{{pull_number}}/requested_reviewers", 201)
def request_reviewers(call):
    pull = find_pull(call)
    if any(login not in call.repo.permissions or login == pull.author for login in call.body.get("reviewers", ())):
        raise RefusalError(422, "Reviews may only be requested from collaborators.")
    pull.reviewers += call.body.get("reviewers") or call.body["team_reviewers"]
    return listed_pull(call, pull)


@route("GET", f"{REPO}/commits/{{commit_sha}}/pulls")
def pulls_with_commit(call):
    sha = call.path["commit_sha"]
    return [
        listed_pull(call, pull, repo)
        for repo in filter(None, (call.repo, call.repo.parent))
        for pull in repo.pulls.values()
        if sha in (pull.merge_commit, *pull.commits)
    ]


@route("POST", f"{REPO}/statuses/{{sha}}", 201)
def set_status(call):
    body = call.body
    if len(body.get("description") or "") > 140:
        raise invalid(code="custom", message="description is too long (maximum is 140 characters)")
    return call.repo.add_status(
        call.path["sha"], body["context"], body["state"], body.get("target_url"), body.get("description")
    )


def checks_of(call, kept):
    if not call.repo.may_read_checks:
        raise RefusalError(403, "Resource not accessible by integration")
    return kept.get(call.path["ref"], {})


@route("GET", f"{REPO}/commits/{{ref}}/check-runs")
def check_runs(call):
    runs = list(checks_of(call, call.repo.check_runs))
    return {"total_count": len(runs), "check_runs": call.page_of(runs)}


@route("GET", f"{REPO}/commits/{{ref}}/check-suites")
def check_suites(call):
    suites = list(checks_of(call, call.repo.check_suites))
    return {"total_count": len(suites), "check_suites": call.page_of(suites)}


@route("GET", f"{REPO}/commits/{{ref}}/status")
def combined_status(call):
    statuses = list(checks_of(call, call.repo.commit_statuses).values())
    states = {status["state"] for status in statuses}
    state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
    return {"state": state, "total_count": len(statuses), "statuses": call.page_of(statuses)}


@route("PUT", f"{REPO}/pulls/{{pull_number}}/merge")
def merge_pull(call):
    repo, pull, method = call.repo, find_pull(call), call.body.get("merge_method", "merge")
    if pull.state != "open" or pull.draft or repo.required_check_pending or not repo.can_merge(pull):
        raise RefusalError(405, "Pull Request is not mergeable")
    if repo.merge_queue is not None:
        raise RefusalError(405, "Repository rule violations found\n\nChanges must be made through the merge queue")
    if method not in repo.merge_methods:
        raise RefusalError(405, f"{method.capitalize()} merges are not allowed on this repository.")
    if call.body.get("sha", repo.tip(pull.head)) != repo.tip(pull.head):
        raise RefusalError(409, "Head branch was modified. Review and try the merge again.")
    return {"sha": repo.merge(pull, method), "merged": True, "message": "Pull Request successfully merged"}


@route("GET", f"{REPO}/milestones")
def milestones(call):
    return [{"title": title, "number": number} for title, number in call.repo.milestones.items()]


@route("GET", f"{REPO}/collaborators/{{username}}/permission")
def permission(call):
    return {"permission": call.repo.permissions.get(call.path["username"], "read")}


def listed_issue(call, each):
    return {
        "number": each.number,
        "html_url": f"{call.server.url}/{call.repo.slug}/issues/{each.number}",
        "state": each.state,
        "title": each.title,
        "body": each.body,
        "user": user(each.author or "ghost"),
        "labels": list(map(label, each.labels)),
        **({"pull_request": {}} if each.number in call.repo.pulls else {}),
    }


def find_issue_or_pull(call):
    return call.repo.written_issues.get(int(call.path["issue_number"])) or find_pull(call)


@route("GET", f"{REPO}/issues")
def list_issues(call):
    repo, wanted = call.repo, call.query.get("labels")
    found = [
        each
        for each in (*repo.pulls.values(), *(repo.written_issues.values() if repo.has_issues else ()))
        if call.query.get("state", "open") in ("all", each.state) and (not wanted or wanted in each.labels)
    ]
    return [listed_issue(call, each) for each in call.page_of(sorted(found, key=lambda each: -each.number))]


@route("POST", f"{REPO}/issues", 201)
def create_issue(call):
    if not call.repo.has_issues:
        raise RefusalError(410, "Issues are disabled for this repo")
    check_sizes(call.body)
    return listed_issue(call, call.repo.add_issue(call.body["title"], call.body["body"], call.login))


@route("GET", f"{REPO}/issues/{{issue_number}}")
def get_issue(call):
    number = int(call.path["issue_number"])
    return issue(call, number if number in call.repo.issues else find_pull(call).number)


@route("PATCH", f"{REPO}/issues/{{issue_number}}")
def edit_issue(call):
    check_sizes(call.body)
    vars(find_issue_or_pull(call)).update(call.body)
    return get_issue(call)


@route("GET", f"{REPO}/issues/{{issue_number}}/events")
def issue_events(call):
    pull = find_pull(call)
    merged = [{"event": "merged", "commit_id": pull.merge_commit, "label": {}}] if pull.merge_commit else []
    return [*merged, {"event": "closed", "commit_id": pull.closed_by, "label": {}}]


@route("POST", f"{REPO}/issues/{{issue_number}}/labels")
def add_labels(call):
    found = find_issue_or_pull(call)
    found.labels = list(dict.fromkeys(found.labels + call.body["labels"]))
    return list(map(label, found.labels))


@route("POST", f"{REPO}/issues/{{issue_number}}/assignees", 201)
def add_assignees(call):
    find_pull(call).assignees += [login for login in call.body["assignees"] if login in call.repo.permissions]
    return get_issue(call)


@route("GET", f"{REPO}/issues/{{issue_number}}/comments")
def list_comments(call):
    return call.page_of(
        [comment(each) for each in call.repo.comments if each["number"] == int(call.path["issue_number"])]
    )


@route("POST", f"{REPO}/issues/{{issue_number}}/comments", 201)
def add_comment(call):
    check_sizes(call.body)
    return comment(call.repo.add_comment(int(call.path["issue_number"]), call.body["body"], call.login))


@route("PATCH", f"{REPO}/issues/comments/{{comment_id}}")
def edit_comment(call):
    check_sizes(call.body)
    (found,) = (each for each in call.repo.comments if each["id"] == int(call.path["comment_id"]))
    found["body"] = call.body["body"]
    return comment(found)


@route("POST", f"{REPO}/issues/comments/{{comment_id}}/reactions", 201)
def react(call):
    call.repo.reactions.append((int(call.path["comment_id"]), call.body["content"]))
    return call.body
