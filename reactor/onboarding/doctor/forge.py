"""Whether the token and the repository's options allow what the settings ask for."""

from collections.abc import Iterator

from reactor.forge.protocol import RepositoryFacts
from reactor.model import Branch
from reactor.onboarding.doctor.finding import Finding, Subject
from reactor.remotes.fork import BRANCH_PREFIX, Fork
from reactor.settings.patterns import matcher
from reactor.settings.schema import Settings

TOKEN = Subject("token")
REPOSITORY = Subject("repository")

_APP_WRITES = ("contents", "pull_requests", "issues", "statuses")
_ALLOW_PULLS = 'Settings > Actions > General: tick "Allow GitHub Actions to create and approve pull requests".'


def examine_forge(fork: Fork, settings: Settings, *, merges_upstream: bool) -> Iterator[Finding]:
    if fork.forge is None:
        yield _no_forge(fork)
        return
    facts = fork.forge.about()
    if facts.may_push is False and fork.push_remote == fork.remote:
        remedy = "Give it write access to contents, pull requests, issues and commit statuses, or use --push-remote."
        yield TOKEN.error(f"The token may not push to {facts.slug}.", remedy)
    else:
        fork.forge.open_pull_from(Branch(f"{BRANCH_PREFIX}doctor"))
        yield TOKEN.ok(f"it reads {facts.slug} and its PRs")
    if facts.app_permissions is not None:
        yield from _app_permissions(facts.app_permissions, settings)
    elif settings.forge == "github":
        yield _actions_and_pulls(facts)
    if facts.allows_drafts is False:
        yield REPOSITORY.warning(
            "The repository has no draft PRs, so a conflict or a failed pick opens as a PR that can be merged.",
            'Set on_conflict and on_test_failure to "stop", or require the status `reactor` on the targets.',
        )
    if settings.watch.dashboard and not fork.forge.has_issues():
        yield REPOSITORY.warning(
            "Issues are switched off, so there is no dashboard.", "Switch them on in its settings."
        )
    yield from _merging(facts, settings, merges_upstream=merges_upstream)


def _no_forge(fork: Fork) -> Finding:
    if error := fork.no_token_error():
        return TOKEN.failure(error)
    return TOKEN.warning(
        "The fork is not on GitHub, so PRs are printed, not opened.",
        'If it is, set GITHUB_SERVER_URL, or `fork` in the settings. On Gitea or Forgejo, set forge = "gitea".',
    )


def _app_permissions(granted: dict[str, str], settings: Settings) -> Iterator[Finding]:
    where = "in the App's settings, and accept the change for its installation"
    if lacking := [name for name in _APP_WRITES if granted.get(name) != "write"]:
        yield TOKEN.error(f"The App may not write {', '.join(lacking)}.", f"Grant write access {where}.")
    else:
        yield TOKEN.ok(f"the App may write {', '.join(_APP_WRITES)}")
    if granted.get("workflows") != "write" and not matcher(settings.paths.exclude)(".github/workflows/any.yml"):
        yield TOKEN.warning(
            "The App lacks the permission workflows, so it cannot push a pick that changes .github/workflows.",
            f'Grant it {where}. Or add ".github/workflows/**" to paths.exclude.',
        )
    if settings.tests.ci and "checks" not in granted:
        yield TOKEN.warning(
            "The App lacks the permission checks, which tests.ci needs in a private repository.",
            f"Grant read access {where}.",
        )
    if "members" not in granted and any("/" in reviewer for reviewer in settings.pull_request.reviewers):
        yield TOKEN.warning(
            "The App lacks the permission members, so it cannot ask a team for a review.", f"Grant read access {where}."
        )


def _actions_and_pulls(facts: RepositoryFacts) -> Finding:
    if facts.actions_may_create_pulls is False:
        return REPOSITORY.warning("Actions may not create pull requests, unless it signs in as an App.", _ALLOW_PULLS)
    if facts.actions_may_create_pulls:
        return REPOSITORY.ok("Actions may create pull requests")
    return REPOSITORY.ok("not checked whether Actions may create pull requests: only an admin's token is told")


def _merging(facts: RepositoryFacts, settings: Settings, *, merges_upstream: bool) -> Iterator[Finding]:
    method, allowed = settings.pull_request.auto_merge, facts.merge_methods
    if method != "no" and facts.allows_auto_merge is False:
        yield REPOSITORY.warning("Auto-merge is off.", 'Tick "Allow auto-merge" in Settings > General.')
    if allowed is None:
        return
    if method != "no" and method not in allowed and settings.watch.mode == "pick":
        yield REPOSITORY.warning(
            f'pull_request.auto_merge is "{method}", a merge method that the repository forbids.',
            f"Allow it in the repository's settings, or choose one of: {', '.join(sorted(allowed))}.",
        )
    if "merge" not in allowed and (settings.watch.mode == "merge" or merges_upstream):
        yield REPOSITORY.warning(
            "The repository forbids merge commits, so a merge of upstream cannot merge by itself. Squashed by hand, "
            "it loses its ancestry: Reactor goes on from there, but git would bring the same commits again.",
            "Allow merge commits in the repository's settings.",
        )
