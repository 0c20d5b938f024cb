"""Remembers what costs many git calls, for as long as the object that it was asked of lives."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def remembered(function: F) -> F:
    """As `functools.cache`, which would keep the first argument, and its git processes, for ever."""

    @wraps(function)
    def recall(owner: object, *arguments: Any) -> Any:
        answers = vars(owner).setdefault("_remembered", {})
        if (function, arguments) not in answers:
            answers[function, arguments] = function(owner, *arguments)
        return answers[function, arguments]

    return cast(F, recall)
