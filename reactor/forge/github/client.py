"""Requests to GitHub: paging, bounded retries, rate limits, and errors that say what to do."""

import json
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from reactor.errors import UsageError
from reactor.forge.github import wire
from reactor.forge.github.wire import Answer, NoAnswerError, UnusableAnswerError
from reactor.forge.protocol import ForgeError

_PAUSES = (0.25, 0.5, 2.0)
_LONGEST_WAIT = 180
# GitHub allows 80 writes of content a minute.
_WRITES_PER_MINUTE = 75


class _PassingFaultError(Exception):
    """The request may or may not have had its effect."""

    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


def app_jwt(app: str, key: str) -> str:
    from github import Auth

    try:
        return Auth.AppAuth(app, key).token
    except Exception as error:  # PyJWT and cryptography raise many kinds for a bad key.
        raise UsageError("token", "REACTOR_APP_PRIVATE_KEY is not an App's key in PEM form.") from error


class Client:
    def __init__(self, api_url: str, token: Callable[[], str]) -> None:
        if urlsplit(api_url).scheme not in ("http", "https"):
            raise UsageError("api-url", f"{api_url!r} is no http(s) address. Correct GITHUB_API_URL.")
        self._api_url = api_url
        self._token = token
        self._writes: deque[float] = deque(maxlen=_WRITES_PER_MINUTE)

    def request(self, verb: str, path: str, body: Any = None, *, look: Callable[[], Any] | None = None) -> Any:
        """`look` runs before a write is repeated; what it finds is returned in place of the repeat."""
        return self._with_retries(verb, path, {}, body, look)[0]

    def pages(self, path: str, inside: str | None = None, **query: str) -> Iterator[list[Any]]:
        page = 1
        while True:
            items, headers = self._with_retries("GET", path, {**query, "per_page": 100, "page": page})
            items = items[inside] if inside else items
            if not isinstance(items, list):
                raise ForgeError("github", f"GitHub's answer to {path} is no list. Check GITHUB_API_URL.")
            yield items
            if 'rel="next"' not in headers.get("link", ""):
                return
            page += 1

    def items(self, path: str, inside: str | None = None, **query: str) -> list[Any]:
        return [item for page in self.pages(path, inside, **query) for item in page]

    def graphql(self, query: str, **variables: Any) -> Any:
        url = self._api_url.removesuffix("/v3") + "/graphql"
        answer = self.request("POST", url, {"query": query, "variables": variables})
        if errors := answer.get("errors"):
            raise ForgeError("github", "GitHub refused: " + "; ".join(str(e.get("message")) for e in errors))
        return answer["data"]

    def _with_retries(
        self, verb: str, path: str, query: dict[str, Any], body: Any = None, look: Callable[[], Any] | None = None
    ) -> tuple[Any, Mapping[str, str]]:
        pauses = iter(_PAUSES)
        waited = 0.0
        while True:
            try:
                return self._send(verb, path, query, body)
            except _PassingFaultError as fault:
                pause = next(pauses, None)
                wait = max(pause or 0, fault.wait or 0)
                waited += wait
                if pause is None or waited > _LONGEST_WAIT:
                    code = "github-unavailable" if fault.wait is None else "rate-limit"
                    later = f"in {fault.wait:.0f} s" if fault.wait else "later"
                    raise ForgeError(code, f"{verb} {path} failed: {fault}. Run again {later}.") from fault
                time.sleep(wait)
            if look and (found := look()):
                return found, {}

    def _send(self, verb: str, path: str, query: dict[str, Any], body: Any) -> tuple[Any, Mapping[str, str]]:
        if verb != "GET":
            self._pace()
        status, headers, text = self._exchange(verb, path, query, body)
        if status in (302, 307, 308) and "location" in headers:
            # A renamed repository. PyGithub keeps only the path, so the token stays on this host.
            status, headers, text = self._exchange(verb, headers["location"], query, body)
        if status in (403, 429) and (wait := _rate_limit_wait(status, headers, text)) is not None:
            raise _PassingFaultError("GitHub's rate limit is used up", wait)
        if status >= 500:
            raise _PassingFaultError(f"GitHub answered {status}")
        if status >= 300:
            raise _refusal(verb, path, status, text)
        try:
            return None if status == 204 else json.loads(text), headers
        except ValueError:
            raise _PassingFaultError("the answer was a page, not JSON (is GITHUB_API_URL right?)") from None

    def _exchange(self, verb: str, path: str, query: dict[str, Any], body: Any) -> Answer:
        try:
            return wire.exchange(self._api_url, self._token(), verb, path, query, body)
        except NoAnswerError as error:
            raise _PassingFaultError(f"no answer from {self._api_url} ({error})") from error
        except UnusableAnswerError as error:
            raise ForgeError("github", f"{verb} {path} failed: {error}. Check GITHUB_API_URL.") from error

    def _pace(self) -> None:
        if len(self._writes) == _WRITES_PER_MINUTE:
            time.sleep(max(0.0, self._writes[0] + 60 - time.monotonic()))
        self._writes.append(time.monotonic())


def _rate_limit_wait(status: int, headers: Mapping[str, str], text: str) -> float | None:
    """None where a 403 means a missing permission."""
    if headers.get("retry-after", "").isdigit():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
        return max(0.0, int(headers["x-ratelimit-reset"]) - time.time() + 1)
    return 60.0 if status == 429 or "rate limit" in text.lower() else None


def _refusal(verb: str, path: str, status: int, text: str) -> ForgeError:
    try:
        answer = json.loads(text)
        details = [
            (error.get("message") or f"{error.get('field')} is {error.get('code')}")
            if isinstance(error, dict)
            else error
            for error in answer.get("errors", [])
        ]
        said = "; ".join([answer["message"], *details])
    except (ValueError, KeyError, TypeError, AttributeError):
        said = "no reason given"
    code, remedy = {
        401: ("token", " Set GITHUB_TOKEN to a valid token."),
        403: ("permission", " The token lacks a permission; `reactor doctor` shows what is needed."),
        404: ("not-found", " Check the name, and that the token may see it."),
    }.get(status, ("github", ""))
    return ForgeError(code, f"GitHub answered {status} to {verb} {path}: {said.rstrip('.')}.{remedy}", status)
