"""The one place where secrets are kept out of text."""

import re

_secrets: set[str] = set()
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]{1,500}@")
# Anything shorter is no real token, and replacing it would mangle ordinary words.
SHORTEST_SECRET = 8


def keep_secret(secret: str) -> None:
    if len(secret) >= SHORTEST_SECRET:
        _secrets.add(secret)


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "***")
    return text


def without_credentials(text: str) -> str:
    """Drops `user:password@` from every URL in the text."""
    return _URL_CREDENTIALS.sub("", text)
