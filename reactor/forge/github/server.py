"""Which GitHub to talk to, and with what credentials."""

import base64
import os
import shutil
import subprocess
import time
from urllib.parse import urlsplit

from reactor.errors import UsageError
from reactor.forge.github.client import Client, app_jwt
from reactor.redaction import keep_secret

PUBLIC_GITHUB = "https://github.com"
# An App's token lasts an hour, and a build may take longer.
_APP_TOKEN_SECONDS = 45 * 60


def secret_from(*names: str) -> str | None:
    """The first of these variables that is set. All of them are kept out of logs."""
    values = [os.environ.get(name, "").strip() for name in names]
    for value in values:
        keep_secret(value)
    return next(filter(None, values), None)


def server_url() -> str:
    api = os.environ.get("GITHUB_API_URL", "").rstrip("/")
    implied = api.removesuffix("/api/v3") if api.endswith("/api/v3") else PUBLIC_GITHUB
    return os.environ.get("GITHUB_SERVER_URL", "").rstrip("/") or implied


def default_api_url(server: str) -> str:
    return "https://api.github.com" if server == PUBLIC_GITHUB else f"{server}/api/v3"


class Server:
    """A GitHub for which we hold a token."""

    def __init__(self, url: str, api_url: str, token: str) -> None:
        if not token.isascii() or not token.isprintable() or " " in token:
            raise UsageError("token", "The token holds spaces or other odd characters. Copy it again.")
        self.url = url
        self._token = token
        self.client = Client(api_url, self.token)

    def token(self) -> str:
        return self._token

    def git_config(self) -> list[tuple[str, str]]:
        """Lets git use the token for this server alone."""
        if not self.url.startswith("http"):
            return []
        basic = base64.b64encode(f"x-access-token:{self.token()}".encode()).decode()
        keep_secret(basic)
        key = f"http.{self.url}/.extraHeader"
        # The empty value drops a header that actions/checkout left; GitHub refuses two.
        return [(key, ""), (key, f"Authorization: Basic {basic}")]


class AppServer(Server):
    """Mints installation tokens from a GitHub App's key, as they are needed."""

    def __init__(self, url: str, api_url: str, app: str, key: str, repository: str) -> None:
        super().__init__(url, api_url, "")
        self._as_app = Client(api_url, lambda: app_jwt(app, key))
        self._repository = repository
        self._minted = 0.0

    def token(self) -> str:
        if time.time() - self._minted > _APP_TOKEN_SECONDS:
            installation = self._as_app.request("GET", f"/repos/{self._repository}/installation")["id"]
            minted = self._as_app.request("POST", f"/app/installations/{installation}/access_tokens", {})
            self._token, self._minted = minted["token"], time.time()
            keep_secret(self._token)
        return self._token


def connect(repository: str) -> Server | None:
    """The server that the environment names, or None without credentials."""
    url = server_url()
    api_url = os.environ.get("GITHUB_API_URL", "").rstrip("/") or default_api_url(url)
    token = secret_from("GITHUB_TOKEN", "GH_TOKEN")
    app, key = os.environ.get("REACTOR_APP_ID", "").strip(), secret_from("REACTOR_APP_PRIVATE_KEY")
    if app and key:
        return AppServer(url, api_url, app, key.replace("\\n", "\n"), repository)
    if app or key:
        raise UsageError("token", "Set both REACTOR_APP_ID and REACTOR_APP_PRIVATE_KEY, or neither.")
    token = token or _token_of_gh(url)
    return Server(url, api_url, token) if token else None


def connect_elsewhere(url: str) -> Server | None:
    """Upstream's own GitHub, for a fork that lives on another."""
    token = secret_from("REACTOR_UPSTREAM_TOKEN")
    api_url = os.environ.get("REACTOR_UPSTREAM_API_URL", "").rstrip("/") or default_api_url(url)
    return Server(url, api_url, token) if token else None


def _token_of_gh(url: str) -> str | None:
    if not shutil.which("gh"):
        return None
    command = ["gh", "auth", "token", "--hostname", urlsplit(url).netloc]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    keep_secret(answer.stdout.strip())
    return answer.stdout.strip() or None
