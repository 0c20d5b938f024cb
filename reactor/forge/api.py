"""Requests to one repository's REST API: bounded retries, rate limits, renames, and errors that say what to do."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count
from typing import Any, TypeVar

import msgspec

from reactor.forge.protocol import ForgeError

Decoded = TypeVar("Decoded")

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


class RepositoryName(msgspec.Struct):
    full_name: str


class RepositoryApi(ABC):
    """The API of one repository. A path is relative to the repository, unless it starts with a slash."""

    forge_name: str

    def __init__(self, slug: str, token_variable: str) -> None:
        self.slug = slug
        self._token_variable = token_variable
        self._writes: deque[float] = deque(maxlen=_WRITES_PER_MINUTE)
        self._seconds_between_writes = 0.0

    @abstractmethod
    def _send(self, verb: str, path: str, body: Any) -> Any:
        """Sends one request, and returns the parsed JSON. Raises TransientError or RefusedError."""

    @abstractmethod
    def _page(self, path: str, query: dict[str, str], inside: str | None, index: int) -> tuple[list[Any], bool]:
        """One page of a list, and whether another follows."""

    @abstractmethod
    def _get_following_redirects(self) -> Any:
        """The forge's description of the repository, under whatever name it has now."""

    def get(self, path: str, kind: type[Decoded]) -> Decoded:
        what = f"GET {self._absolute(path)}"
        return self.decode(what, self.attempt(what, partial(self._send, "GET", path, None)), kind)

    def find(self, path: str, kind: type[Decoded], absent: tuple[int, ...] = (404, 410)) -> Decoded | None:
        """Like `get`, but gives None where the forge answers with a status in `absent`."""
        try:
            return self.get(path, kind)
        except ForgeError as error:
            if error.status in absent:
                return None
            raise

    def pages(self, path: str, kind: type[Decoded], inside: str | None = None, **query: str) -> Iterator[list[Decoded]]:
        """Reads a list page by page. Where the answer is an object, `inside` is the key that holds the list."""
        for index in count():
            what = f"GET {self._absolute(path)}"
            items, has_next = self.attempt(what, partial(self._page, path, query, inside, index))
            # Gitea puts null in place of an item that it cannot show.
            yield [self.decode(what, item, kind) for item in items if item is not None]
            if not has_next:
                return

    def items(self, path: str, kind: type[Decoded], inside: str | None = None, **query: str) -> list[Decoded]:
        return [item for page in self.pages(path, kind, inside, **query) for item in page]

    def write(self, verb: str, path: str, body: Any = None, *, has_arrived: Callable[[], bool] | None = None) -> None:
        """Sends a write whose answer is not needed. It is not repeated once `has_arrived` finds its effect."""
        send = partial(self._send, verb, path, body)
        self.attempt(f"{verb} {self._absolute(path)}", send, is_write=True, earlier_result=has_arrived)

    def write_and_read(
        self,
        verb: str,
        path: str,
        body: Any,
        kind: type[Decoded],
        *,
        earlier_result: Callable[[], Decoded | None] | None = None,
    ) -> Decoded:
        """Sends a write and decodes its answer. `earlier_result` is as in `attempt`."""
        what = f"{verb} {self._absolute(path)}"

        def send() -> Decoded:
            return self.decode(what, self._send(verb, path, body), kind)

        return self.attempt(what, send, is_write=True, earlier_result=earlier_result)

    def decode(self, what: str, answer: Any, kind: type[Decoded]) -> Decoded:
        try:
            return msgspec.convert(answer, kind)
        except msgspec.ValidationError as error:
            cause = f"{self.forge_name}'s answer to {what} cannot be used: {error}."
            remedy = (
                f"Check that the address is that of {self.forge_name}'s API, and that no proxy changes its answers."
            )
            raise ForgeError(self.forge_name.lower(), cause, remedy=remedy) from error

    def attempt(
        self,
        what: str,
        send: Callable[[], Decoded],
        *,
        is_write: bool = False,
        earlier_result: Callable[[], Decoded | None] | None = None,
    ) -> Decoded:
        """Calls `send`, and again after a fault that may pass.

        A write may have arrived although its answer was lost. So `earlier_result` looks for its effect before each
        repeat, and what it finds is returned instead.
        """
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
            if earlier_result and not has_moved and (found := earlier_result()):
                return found

    def _current_slug(self) -> str:
        return self.decode(f"GET {self._absolute('')}", self._get_following_redirects(), RepositoryName).full_name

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
    """The seconds to wait for a rate limit, or None if this 403 is about a missing permission."""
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
