"""What a conversation with a model cost and how it ended, in types that need none of its libraries."""

from msgspec import Struct

from reactor.resolve.resolution import Confidence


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
