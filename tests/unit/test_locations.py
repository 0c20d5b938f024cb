"""Which server and repository an address names, and which of them may be given a token."""

import pytest

from reactor.forge.github.server import api_url, known_server_url
from reactor.remotes.access import Access
from reactor.remotes.location import gitea_project_at, project_at


@pytest.mark.parametrize(
    ("api", "server"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.example.ghe.com/", "https://example.ghe.com"),
        ("https://git.example.org/api/v3", "https://git.example.org"),
        ("https://proxy.example.org/github", None),
        ("https://api.github.com.example.org", None),
    ],
)
def test_the_server_follows_from_the_api_only_by_githubs_own_rules(monkeypatch, api, server):
    monkeypatch.setenv("GITHUB_API_URL", api)
    assert known_server_url() == server

    if server:
        monkeypatch.delenv("GITHUB_API_URL")
        monkeypatch.setenv("GITHUB_SERVER_URL", server)
        assert api_url() == api.rstrip("/")


@pytest.mark.parametrize(
    ("address", "link"),
    [
        ("https://me:secret@example.org/git/owner/name.git", "https://example.org/git/owner/name/pulls/7"),
        ("http://example.org:3000/owner/name/", "http://example.org:3000/owner/name/pulls/7"),
        ("ssh://git@example.org:2222/owner/name.git", "https://example.org/owner/name/pulls/7"),
        ("git@codeberg.org:owner/name.git", "https://codeberg.org/owner/name/pulls/7"),
    ],
)
def test_a_fork_on_gitea_is_found_from_its_remote(address, link):
    assert gitea_project_at(address).link(7, None) == link


@pytest.mark.parametrize(
    ("upstream", "urls"),
    [
        ("https://example.org/other/name.git", {"https://example.org"}),
        ("https://example.org.example.net/other/name.git", {"https://example.org"}),
        ("https://github.com/other/name.git", {"https://example.org", "https://github.com"}),
    ],
)
def test_git_gets_each_token_for_its_own_server_alone(monkeypatch, upstream, urls):
    monkeypatch.setenv("GITEA_TOKEN", "gitea-token")
    monkeypatch.setenv("GITHUB_TOKEN", "github-token")
    access = Access()

    access.open_fork(gitea_project_at("https://example.org/owner/name.git"))
    access.open_upstream(project_at(upstream, gitea="https://example.org"), upstream)

    headers = {key: value for key, value in access.git_config() if value}
    assert set(headers) == {f"http.{url}/.extraHeader" for url in urls}
    assert len(set(headers.values())) == len(urls)
