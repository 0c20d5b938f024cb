"""Which token opens the fork and which opens upstream, for the API and for git. Each goes to its own server alone."""

import os
from collections.abc import Callable

from reactor.forge.credentials import SECRET_VARIABLES, checked_token, git_config, secret_from
from reactor.forge.gitea.api import GiteaApi
from reactor.forge.gitea.repository import GiteaRepository
from reactor.forge.github import server as github
from reactor.forge.github.api import App, GitHubApi
from reactor.forge.github.repository import GitHubRepository
from reactor.forge.protocol import Forge
from reactor.redaction import without_credentials
from reactor.remotes.location import ForgeKind, Project

_UPSTREAM_TOKEN = "REACTOR_UPSTREAM_TOKEN"


class Access:
    def __init__(self) -> None:
        secret_from(*SECRET_VARIABLES)
        # By the URL of a server or of one repository. An App's token changes during a long run.
        self._git_tokens: dict[str, Callable[[], str]] = {}
        self._fork: tuple[Project, Forge | None] | None = None
        self._fork_api: GitHubApi | GiteaApi | None = None

    def git_config(self) -> list[tuple[str, str]]:
        return [pair for url, token in self._git_tokens.items() for pair in git_config(url, token())]

    def open_fork(self, project: Project | None) -> Forge | None:
        """None without a token, and for a fork on no known forge."""
        self._git_tokens.clear()
        self._fork_api = None
        if project is None:
            return None
        if project.kind == ForgeKind.GITEA:
            if token := secret_from("GITEA_TOKEN"):
                self._fork_api = GiteaApi(project.server, project.slug, checked_token(token))
                self._git_tokens[project.server] = self._fork_api.token
        elif project.is_on_our_server:
            self._fork_api = self._our_github(project.slug, github.credential())
        self._fork = project, _repository(self._fork_api)
        return self._fork[1]

    def open_upstream(self, project: Project | None, address: str) -> Forge | None:
        if project is None:
            return None
        if self._fork and project.is_same(self._fork[0]):
            return self._fork[1]
        if api := _with_upstream_token(project):
            self._git_tokens[without_credentials(address)] = api.token
            return _repository(api)
        if self._fork and self._fork_api and project.server == self._fork[0].server:
            return _repository(self._fork_api.for_repository(project.slug))
        if project.is_on_our_server:
            return _repository(self._our_github(project.slug, github.credential()))
        return None

    def _our_github(self, slug: str, credential: str | App | None) -> GitHubApi | None:
        if credential is None:
            return None
        api = GitHubApi(github.api_url(), slug, credential)
        if server := github.known_server_url():
            self._git_tokens[server] = api.token
        return api


def _with_upstream_token(project: Project) -> GitHubApi | GiteaApi | None:
    token = secret_from(_UPSTREAM_TOKEN)
    if token is None:
        return None
    if project.kind == ForgeKind.GITEA:
        return GiteaApi(project.server, project.slug, checked_token(token), _UPSTREAM_TOKEN)
    named_api = os.environ.get("REACTOR_UPSTREAM_API_URL", "").rstrip("/")
    if not project.is_on_our_server:
        api_url = named_api or github.usual_api_url(project.server)
    elif github.known_server_url() and named_api in ("", github.api_url()):
        api_url = github.api_url()
    else:
        return None  # The token is for another server, or this one is a guess.
    return GitHubApi(api_url, project.slug, checked_token(token), _UPSTREAM_TOKEN)


def _repository(api: GitHubApi | GiteaApi | None) -> Forge | None:
    if api is None:
        return None
    return GiteaRepository(api) if isinstance(api, GiteaApi) else GitHubRepository(api)
