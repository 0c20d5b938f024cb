"""GitHub's REST and GraphQL APIs through PyGithub, which is imported late because that is slow."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from msgspec import Struct

from reactor import __version__
from reactor.errors import UsageError
from reactor.forge.api import (
    REDIRECTS,
    TIMEOUT_SECONDS,
    Decoded,
    MovedError,
    RefusedError,
    RepositoryApi,
    TransientError,
)
from reactor.forge.protocol import ForgeError
from reactor.redaction import keep_secret

if TYPE_CHECKING:
    from github.Auth import Auth
    from github.Requester import Requester

# Later versions drop `merge_commit_sha`.
_API_VERSION = "2022-11-28"
_NOT_JSON = "the answer was a page, not JSON (is GITHUB_API_URL right?)"


class App(Struct, frozen=True):
    id: str
    private_key: str


class _Installation(Struct):
    id: int
    permissions: dict[str, str] | None = None


class _SignIn(NamedTuple):
    auth: "Auth"
    requester: "Requester"
    app_permissions: dict[str, str] | None


class _Listed(NamedTuple):
    """An item of a PaginatedList. PyGithub's own classes would spend a call on each field that a list leaves out."""

    requester: "Requester"
    headers: Mapping[str, str]
    fields: Any


class GitHubApi(RepositoryApi):
    forge_name = "GitHub"

    def __init__(
        self,
        url: str,
        slug: str,
        credential: str | App,
        token_variable: str = "GITHUB_TOKEN",
        *,
        signed_in: "GitHubApi | None" = None,
    ) -> None:
        if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
            raise UsageError("api-url", f"{url!r} is no http(s) address.", remedy="Correct GITHUB_API_URL.")
        super().__init__(slug, token_variable)
        self._url = url
        self._credential = credential
        self._signed_in = signed_in

    def token(self) -> str:
        """The token to send. For an App it is minted on first use, and again when it runs out."""
        if isinstance(self._credential, str):
            return self._credential
        return self.attempt("the App's sign-in", self._app_token)

    def for_repository(self, slug: str) -> "GitHubApi":
        """Another repository on this server, with the same sign-in. An App is installed on the fork alone."""
        return GitHubApi(self._url, slug, self._credential, signed_in=self)

    @property
    def app_permissions(self) -> dict[str, str] | None:
        self.token()
        return self._sign_in.app_permissions

    def graphql(self, name: str, query: str, variables: dict[str, Any], kind: type[Decoded]) -> Decoded:
        answer = self._graphql(
            name, lambda requester: _checked(requester.graphql_query(query, variables)[1]).get("data")
        )
        return self.decode(name, answer, kind)

    def mutate(self, name: str, fields: dict[str, str]) -> None:
        def send(requester: "Requester") -> Any:
            return requester.graphql_named_mutation(name, fields, "clientMutationId")

        self._graphql(name, send, is_write=True)

    def _graphql(self, name: str, call: Callable[["Requester"], Any], *, is_write: bool = False) -> Any:
        def send() -> Any:
            with self._requester() as requester:
                return call(requester)

        return self.attempt(name, send, is_write=is_write)

    def _send(self, verb: str, path: str, body: Any) -> Any:
        with self._requester() as requester:
            answer = requester.requestJsonAndCheck(verb, self._absolute(path), input=body)[1]
        return _checked(answer)

    def _page(self, path: str, query: dict[str, str], inside: str | None, index: int) -> tuple[list[Any], bool]:
        with self._requester() as requester:
            from github.PaginatedList import PaginatedList

            item_class: Any = _Listed
            listing = PaginatedList(item_class, requester, self._absolute(path), {**query}, list_item=inside or "items")
            # By number, because behind a proxy the links in an answer name another host.
            page = listing.get_page(index)
        if not all(isinstance(item.fields, dict) for item in page):
            raise TransientError(_NOT_JSON)
        return [item.fields for item in page], bool(page) and 'rel="next"' in page[0].headers.get("link", "")

    def _get_following_redirects(self) -> Any:
        import github

        with self._requester():
            following = github.Github(auth=github.Auth.Token(self.token()), retry=None, **self._options)
            return _checked(following.requester.requestJsonAndCheck("GET", self._absolute(""))[1])

    def _app_token(self) -> str:
        with self._requester():
            return self._sign_in.auth.token

    @contextmanager
    def _requester(self) -> Iterator["Requester"]:
        """PyGithub's requester, with the many kinds of failure turned into ours."""
        import github
        import requests

        try:
            keep_secret(self._sign_in.auth.token)
            yield self._sign_in.requester
        except github.GithubException as error:
            # PyGithub makes up a status for GraphQL's errors, which come with 200.
            is_graphql = isinstance(error.data, dict) and "message" not in error.data and "errors" in error.data
            status = 200 if is_graphql and error.status in (400, 404) else error.status
            raise RefusedError(status, error.headers or {}, error.data) from error
        except requests.exceptions.RetryError as error:
            raise MovedError("GitHub sends the request elsewhere") from error
        except requests.RequestException as error:
            raise TransientError(f"no answer from {self._url} ({type(error).__name__})") from error
        except json.JSONDecodeError as error:
            raise TransientError("the answer was cut off") from error
        except (RuntimeError, AssertionError, TypeError, AttributeError, ValueError) as error:
            # PyGithub fails in these ways on an answer of the wrong shape, which a repeat would not change.
            cause = f"The answer of {self._url} cannot be used: {error}."
            raise ForgeError("github", cause, remedy="Check GITHUB_API_URL.") from error

    @cached_property
    def _sign_in(self) -> _SignIn:
        import github
        from urllib3 import Retry

        if self._signed_in:
            return self._signed_in._sign_in
        auth: Auth
        permissions = None
        if isinstance(self._credential, App):
            app = _app_auth(self._credential)
            integration = github.GithubIntegration(auth=app, retry=None, **self._options)
            try:
                answer = integration.requester.requestJsonAndCheck("GET", self._absolute("installation"))[1]
            except github.UnknownObjectException as error:
                cause = f"The App {self._credential.id} is not installed on {self.slug}."
                raise ForgeError("not-found", cause, 404, remedy="Install it there.") from error
            installation = self.decode("the App's sign-in", _checked(answer), _Installation)
            auth, permissions = github.Auth.AppInstallationAuth(app, installation.id), installation.permissions
        else:
            auth = github.Auth.Token(self._credential)
        # No retries, since PyGithub's would repeat a POST blindly. A redirect raises RetryError: left to
        # PyGithub, one of a GET would hide the repository's new name, and one of a POST would count as success.
        retry = Retry(total=0, status_forcelist=REDIRECTS, allowed_methods=None, respect_retry_after_header=False)
        return _SignIn(auth, github.Github(auth=auth, retry=retry, **self._options).requester, permissions)

    @property
    def _options(self) -> dict[str, Any]:
        return {
            "base_url": self._url,
            "api_version": _API_VERSION,
            "user_agent": f"reactor/{__version__}",
            "timeout": TIMEOUT_SECONDS,
            "per_page": 100,
            "lazy": True,
            # These pauses would cost a second for each write. RepositoryApi paces only long runs.
            "seconds_between_requests": None,
            "seconds_between_writes": None,
        }


def _checked(answer: Any) -> Any:
    # PyGithub hands over an empty answer as None, and text that is not JSON as {"data": text}.
    if answer is None or (isinstance(answer, dict) and isinstance(answer.get("data"), str)):
        raise TransientError(_NOT_JSON)
    return answer


def _app_auth(app: App) -> Any:
    import github

    auth = github.Auth.AppAuth(app.id, app.private_key)
    try:
        auth.create_jwt()
    except Exception as error:  # PyJWT and cryptography raise many kinds for a bad key.
        raise UsageError("token", "REACTOR_APP_PRIVATE_KEY is not an App's key in PEM form.") from error
    return auth
