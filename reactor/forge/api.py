"""Requests to one repository's REST API: bounded retries, rate limits, renames, and errors that say what to do."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count
from typing import Any, TypeVar

from reactor.forge.protocol import ForgeError

Result = TypeVar("Result")

TIMEOUT_SECONDS = 30
REDIRECTS = (301, 302, 307, 308)

_PAUSES = (0.25, 0.5, 2.0)
_PAUSES_WHEN_TOO_QUICK = (1.0, 4.0, 15.0, 60.0)
_LONGEST_WAIT = 180
# GitHub allows 80 writes of content a minute.
_WRITES_PER_MINUTE = 75


class TransientError(Exception):
    """A fault that may pass. The request may or may not have had its effect."""

    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


class TooQuickError(TransientError):
    """The forge wants more time between writes."""


class MovedError(TransientError):
    """The repository has another name or owner now."""


class RefusedError(Exception):
    """An answer with an error status, or a GraphQL answer with errors."""

    def __init__(self, status: int, headers: Mapping[str, str], answer: Any) -> None:
        super().__init__(_reason(answer))
        self.status = status
        self.headers = headers


class RepositoryApi(ABC):
    """A path is taken from the repository's own, or from the API's root if it starts with a slash."""

    forge_name: str

    def __init__(self, slug: str, token_variable: str) -> None:
        self.slug = slug
        self._token_variable = token_variable
        self._writes: deque[float] = deque(maxlen=_WRITES_PER_MINUTE)
        self._seconds_between_writes = 0.0

    @abstractmethod
    def _send(self, verb: str, path: str, body: Any) -> Any:
        """One exchange. Raises TransientError or RefusedError."""

    @abstractmethod
    def _page(self, path: str, query: dict[str, str], inside: str | None, index: int) -> tuple[list[Any], bool]:
        """One page of a list, and whether another follows."""

    @abstractmethod
    def _current_slug(self) -> str:
        """The name that the forge's redirects lead to."""

    def request(self, verb: str, path: str, body: Any = None, *, look: Callable[[], Any] | None = None) -> Any:
        """`look` runs before a write is repeated; what it finds is returned in place of the repeat."""
        send = partial(self._send, verb, path, body)
        return self.attempt(f"{verb} {self._absolute(path)}", send, is_write=verb != "GET", look=look)

    def find(self, path: str, absent: tuple[int, ...] = (404, 410)) -> Any:
        """What a GET gives, or None for one of these statuses."""
        try:
            return self.request("GET", path)
        except ForgeError as error:
            if error.status in absent:
                return None
            raise

    def pages(self, path: str, inside: str | None = None, **query: str) -> Iterator[list[Any]]:
        """`inside` is the key that holds the list, where the answer is an object."""
        for index in count():
            fetch = partial(self._page, path, query, inside, index)
            items, has_next = self.attempt(f"GET {self._absolute(path)}", fetch)
            yield items
            if not has_next:
                return

    def items(self, path: str, inside: str | None = None, **query: str) -> list[Any]:
        return [item for page in self.pages(path, inside, **query) for item in page]

    def attempt(
        self,
        what: str,
        send: Callable[[], Result],
        *,
        is_write: bool = False,
        look: Callable[[], Result | None] | None = None,
    ) -> Result:
        pauses, longer_pauses = iter(_PAUSES), iter(_PAUSES_WHEN_TOO_QUICK)
        waited = 0.0
        has_moved = False
        while True:
            if is_write:
                self._pace()
            try:
                try:
                    if has_moved:
                        self.slug, has_moved = self._current_slug(), False
                    return send()
                except RefusedError as refusal:
                    raise self._explain(what, refusal) from refusal
            except TransientError as fault:
                has_moved = has_moved or isinstance(fault, MovedError)
                if isinstance(fault, TooQuickError):
                    self._seconds_between_writes = 1.0
                pause = next(longer_pauses if isinstance(fault, TooQuickError) else pauses, None)
                wait = max(pause or 0, fault.wait or 0)
                waited += wait
                if pause is None or waited > _LONGEST_WAIT:
                    raise self._give_up(what, fault) from fault
                time.sleep(wait)
            if look and not has_moved and (found := look()):
                return found

    def _absolute(self, path: str) -> str:
        return path if path.startswith("/") else f"/repos/{self.slug}/{path}".rstrip("/")

    def _pace(self) -> None:
        earliest = self._writes[-1] + self._seconds_between_writes if self._writes else 0.0
        if len(self._writes) == _WRITES_PER_MINUTE:
            earliest = max(earliest, self._writes[0] + 60)
        time.sleep(max(0.0, earliest - time.monotonic()))
        self._writes.append(time.monotonic())

    def _explain(self, what: str, refusal: RefusedError) -> ForgeError | TransientError:
        status, said = refusal.status, str(refusal)
        if status in REDIRECTS:
            return MovedError(f"{self.forge_name} sends the request elsewhere")
        if "submitted too quickly" in said:
            return TooQuickError(f"{self.forge_name} says that it was submitted too quickly", 0)
        if status in (403, 429) and (wait := _rate_limit_wait(refusal)) is not None:
            return TransientError(f"{self.forge_name}'s rate limit is used up", wait)
        if status >= 500:
            return TransientError(f"{self.forge_name} answered {status}")
        code, remedy = {
            401: ("token", f"Set {self._token_variable} to a valid token."),
            403: ("permission", "The token lacks a permission; `reactor doctor` shows what is needed."),
            404: ("not-found", "Check the name, and that the token may see it."),
        }.get(status, (self.forge_name.lower(), ""))
        verdict = "refused" if status == 200 else f"answered {status} to"
        return ForgeError(code, f"{self.forge_name} {verdict} {what}: {said.rstrip('.')}.", status, remedy=remedy)

    def _give_up(self, what: str, fault: TransientError) -> ForgeError:
        code = f"{self.forge_name.lower()}-unavailable" if fault.wait is None else "rate-limit"
        later = f"in {fault.wait:.0f} s" if fault.wait else "later"
        return ForgeError(code, f"{what} failed: {fault}.", remedy=f"Run again {later}.")


def _rate_limit_wait(refusal: RefusedError) -> float | None:
    """None where a 403 means a missing permission."""
    headers = refusal.headers
    if headers.get("retry-after", "").isdigit():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
        return max(0.0, int(headers["x-ratelimit-reset"]) - time.time() + 1)
    return 60.0 if refusal.status == 429 or "rate limit" in str(refusal).lower() else None


def _reason(answer: Any) -> str:
    if not isinstance(answer, dict):
        return "no reason given"
    parts = [answer.get("message")]
    for error in answer.get("errors") or ():
        if isinstance(error, dict):
            parts.append(error.get("message") or f"{error.get('field')} is {error.get('code')}")
        else:
            parts.append(error)
    return "; ".join(str(part) for part in parts if part) or "no reason given"
