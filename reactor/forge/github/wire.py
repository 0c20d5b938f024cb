"""One HTTP exchange through PyGithub. Apart from an App's key, this is the only use of the library."""

from functools import cache
from typing import Any, NamedTuple

from reactor import __version__

# Later versions drop `merge_commit_sha`.
API_VERSION = "2022-11-28"


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    text: str


class NoAnswerError(Exception):
    """The request may or may not have arrived."""


class UnusableAnswerError(Exception):
    pass


def exchange(api_url: str, token: str, verb: str, path: str, query: dict[str, Any], body: Any) -> Answer:
    from requests import RequestException

    try:
        return Answer(*_requester(api_url, token).requestJson(verb, path, query, input=body))
    except RequestException as error:
        raise NoAnswerError(type(error).__name__) from error
    except (RuntimeError, AssertionError) as error:
        raise UnusableAnswerError(str(error)) from error


@cache
def _requester(api_url: str, token: str) -> Any:
    from github import Auth, Github

    # PyGithub's own retries repeat a POST blindly, and its pauses cost a second for each write.
    return Github(
        auth=Auth.Token(token),
        base_url=api_url,
        api_version=API_VERSION,
        user_agent=f"reactor/{__version__}",
        timeout=30,
        retry=None,
        seconds_between_requests=None,
        seconds_between_writes=None,
    ).requester
