"""The model providers that `resolver.model` can name, their keys, and how a conversation with one ends.

Nothing here loads their libraries.
"""

import os
from enum import StrEnum
from importlib.util import find_spec

from msgspec import Struct

from reactor.errors import UsageError
from reactor.redaction import keep_secret
from reactor.resolve.resolution import Confidence
from reactor.settings.schema import ResolverSettings


class Api(StrEnum):
    MESSAGES = "messages"
    CHAT_COMPLETIONS = "chat-completions"
    RESPONSES = "responses"


class Endpoint(Struct, frozen=True, kw_only=True):
    api: Api
    model: str
    # None is the provider's own address.
    base_url: str | None
    key: str | None


# A provider's library, which also gives its variables their names: OPENAI_API_KEY and OPENAI_BASE_URL.
_LIBRARIES = {"anthropic": "anthropic", "openai": "openai", "openai-chat": "openai", "openai-responses": "openai"}


def key_variable(settings: ResolverSettings) -> str | None:
    """The provider's own variable for the model's key."""
    library = _LIBRARIES.get((settings.model or "").partition(":")[0])
    return f"{library.upper()}_API_KEY" if library else None


def protect_key(settings: ResolverSettings) -> None:
    """Masks the model's key in all output."""
    for key in _keys(settings):
        keep_secret(key)


def _keys(settings: ResolverSettings) -> list[str]:
    """The model's keys in the environment. The action does not know the provider, so it sets REACTOR_MODEL_KEY."""
    variables = filter(None, (key_variable(settings), "REACTOR_MODEL_KEY"))
    return [key for variable in variables if (key := os.environ.get(variable, "").strip())]


def find_endpoint(settings: ResolverSettings) -> Endpoint:
    """Where `resolver.model` is asked. Raises UsageError for an unknown provider, or a missing library or key."""
    provider, _, model = (settings.model or "").partition(":")
    library = _LIBRARIES.get(provider)
    if library is None:
        raise UsageError(
            "model",
            f"resolver.model names the provider {provider!r}, and Reactor knows {', '.join(_LIBRARIES)}.",
            remedy='For any other server that speaks /chat/completions, write "openai:NAME" and set resolver.base_url.',
        )
    if not (find_spec("pydantic_ai") and find_spec(library)):
        raise UsageError(
            "model",
            "resolver.model needs libraries that are not installed.",
            remedy="Install Reactor again with its extra. In its checkout, that is: pip install '.[model]'",
        )

    key = next(iter(_keys(settings)), None)
    base_url = settings.base_url or os.environ.get(f"{library.upper()}_BASE_URL") or None
    may_be_keyless = library == "openai" and base_url is not None
    if key is None and not may_be_keyless:
        raise UsageError(
            "model",
            f"resolver.model is {settings.model}, but {key_variable(settings)} is not set.",
            remedy="Set it to the provider's key, or run with --no-resolve.",
        )
    return Endpoint(api=_api(provider, base_url), model=model, base_url=base_url, key=key)


def _api(provider: str, base_url: str | None) -> Api:
    if provider == "anthropic":
        return Api.MESSAGES
    # Some of OpenAI's own models answer only on /responses, which few other servers have.
    if provider == "openai-responses" or (provider == "openai" and base_url is None):
        return Api.RESPONSES
    return Api.CHAT_COMPLETIONS


class Cost(Struct, frozen=True, kw_only=True):
    """What was spent, or what may be."""

    requests: int = 0
    tokens: int = 0
    seconds: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            requests=self.requests + other.requests,
            tokens=self.tokens + other.tokens,
            seconds=self.seconds + other.seconds,
        )


class Conversation(Struct, frozen=True, kw_only=True):
    """How one exchange with the model ended."""

    cost: Cost
    confidence: Confidence = Confidence.DECLINED
    reason: str = ""
    file_reasons: dict[str, str] = {}
    # Why it came to no end, in words that follow "resolver.model".
    failure: str | None = None
    # The provider would refuse any other pick as well, as with a wrong key.
    is_hopeless: bool = False
    # Its budget of requests, tokens or time ended first.
    ran_out: bool = False
