"""What is code and what is comment, and which names code uses, in C++, TableGen and Python."""

import re
from enum import Enum


class Language(Enum):
    """The values are file suffixes. TableGen counts as C++, which it embeds and generates."""

    CPP = (".cpp", ".h", ".td", ".cc", ".c", ".cxx", ".hpp", ".hh", ".cu", ".cuh", ".inc", ".def")
    PYTHON = (".py", ".pyi")


# A quote that is never closed ends with its line or its file, so no pattern has to go back and try again.
_QUOTED = rb""""(?:[^"\\\n]+|\\.)*+"?|'(?:[^'\\\n]+|\\.)*+'?"""
_NOT_CODE = {
    Language.CPP: re.compile(
        rb"//[^\n]*|/\*.*?(?:\*/|\Z)"
        rb'|R"(?P<tag>\w{0,16})\(.*?(?:\)(?P=tag)"|\Z)'
        rb"|let (?:description|summary) = \[\{.*?(?:\}\]|\Z)"
        rb"""|"(?:[^"\\\n]+|\\.)*+"?|'(?:[^'\\\n]|\\[^\n]\w*)'""",
        re.DOTALL,
    ),
    Language.PYTHON: re.compile(rb'#[^\n]*|""".*?(?:"""|\Z)|' + rb"'''.*?(?:'''|\Z)|" + _QUOTED, re.DOTALL),
}
_QUOTED_NAME = re.compile(rb"""["'][\w:.]+["']""")
_WORD_BYTES = b"_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_ONLY_WORDS = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256))

_CPP_DECLARATIONS = re.compile(
    rb"\b(?:struct|class|enum|namespace|using|typename|define|def|defm|defvar|multiclass) +(\w+)"
    rb"|(?:\b(?!(?:return|else|new|delete|throw|case|do|let|in|not|and|or)\b)\w+|(?<![ -])>)"
    rb"(?:[*&]* +| +[*&]+|\n)(\w+)(?= *[=;,(){\[]| +: )"
    rb"|\bauto &*\[([\w, ]+)\]"
    rb"|\$(\w+)"
)
_PYTHON_DECLARATIONS = re.compile(
    rb"\b(?:def|class|as) +(\w+)"
    rb"|\bfor ([\w, ()]{1,200}?) in\b"
    rb"|\blambda ([\w, *]{1,200}):"
    rb"|^ *+(?:self\.)?([\w, ]{1,200}?)(?: = |: \S)"
    rb"|\b(\w+) :=",
    re.MULTILINE,
)
_PYTHON_PARAMETERS = re.compile(rb"\bdef \w+\(([^()]*+(?:\([^()]*+\)[^()]*+)*+)")
_PARAMETER = re.compile(rb"(?:^|,)[\s*]*(\w+)")


def language_of(path: str) -> Language | None:
    return next((language for language in Language if path.endswith(language.value)), None)


def words(text: bytes) -> set[bytes]:
    return set(text.translate(_ONLY_WORDS).split())


def only_code(source: bytes, language: Language) -> bytes:
    """Without comments and strings. Every line keeps its number."""
    return _NOT_CODE[language].sub(lambda found: b" " + b"\n" * found[0].count(b"\n"), source)


def known_names(source: bytes, language: Language) -> set[bytes]:
    """The names in code. A string of one name counts, because bindings and TableGen define names that way."""

    def kept(found: re.Match[bytes]) -> bytes:
        return found[0] if _QUOTED_NAME.fullmatch(found[0]) else b" "

    return words(_NOT_CODE[language].sub(kept, source))


def declared_names(code: bytes, language: Language) -> set[bytes]:
    """The names that this code introduces itself, as far as its looks tell."""
    if language is Language.CPP:
        return words(b" ".join(map(b" ".join, _CPP_DECLARATIONS.findall(code))))
    parameters = {name for listed in _PYTHON_PARAMETERS.findall(code) for name in _PARAMETER.findall(listed)}
    return parameters | words(b" ".join(map(b" ".join, _PYTHON_DECLARATIONS.findall(code))))
