"""The commands that a check's shell line stands for, following its scripts, Makefile rules and npm scripts."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

_DEEPEST = 3
_LARGEST_SCRIPT = 200_000
_SHELLS = ("sh", "bash", "dash", "zsh", ".", "source")
_BEFORE_A_PROGRAM = re.compile(r"[{}!]|if|then|else|elif|fi|do|done|while|until|esac|exec|env|time|nice|command")
_ASSIGNMENT = re.compile(r"\w+\+?=.*", re.DOTALL)
_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*(['\"]?)(\w+)\1([^\n]*\n).*?^\t*\2$", re.DOTALL | re.MULTILINE)
_WORD = r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\((?:[^()]|\([^()]*\))*\)|[<>]&|&>|[^\s;&|()])+"""
_TOKEN = re.compile(rf"#[^\n]*|(?P<operator>&&|\|\||;;|[;&|()\n])|(?P<word>{_WORD})", re.DOTALL)


class Command(Struct, frozen=True):
    # Without quotes. Variables are not expanded.
    words: tuple[str, ...]
    # The operator after it, such as `&&` or `|`.
    then: str
    folder: Path
    # What the script, the Makefile rule or the npm script that it starts holds.
    inner: tuple["Command", ...] = ()

    @property
    def arguments(self) -> tuple[str, ...]:
        """From the program on, without keywords and assignments."""
        for index, word in enumerate(self.words):
            if not _BEFORE_A_PROGRAM.fullmatch(word) and not _ASSIGNMENT.fullmatch(word):
                return self.words[index:]
        return ()

    @property
    def program(self) -> str:
        first = self.arguments[0] if self.arguments else ""
        return first if ">" in first else first.rpartition("/")[2]

    @property
    def text(self) -> str:
        return " ".join(self.words)


def commands_of(line: str, folder: Path, depth: int = 0) -> tuple[Command, ...]:
    """In the order of the text."""
    commands = []
    for words, then in _split(line):
        command = Command(words, then, folder)
        if command.program == "cd" and len(command.arguments) > 1:
            folder = folder / command.arguments[1]
        script = _script_of(command) if depth < _DEEPEST else None
        commands.append(replace(command, inner=commands_of(*script, depth + 1)) if script else command)
    return tuple(commands)


def flattened(commands: Iterable[Command]) -> list[Command]:
    return [each for command in commands for each in (command, *flattened(command.inner))]


def fetches_submodules(commands: Iterable[Command]) -> bool:
    return any({"git", "submodule", "update"} <= set(command.words) for command in flattened(commands))


def read_small(file: Path) -> str:
    try:
        return file.read_text(errors="replace") if file.is_file() and file.stat().st_size < _LARGEST_SCRIPT else ""
    except (OSError, ValueError):
        return ""  # A word of a command need not be a possible path.


def _split(line: str) -> Iterator[tuple[tuple[str, ...], str]]:
    words: list[str] = []
    for token in _TOKEN.finditer(_HERE_DOCUMENT.sub(r"\3", line).replace("\\\n", " ") + "\n"):
        if token["word"]:
            words.append(re.sub("['\"]", "", token["word"]))
        elif token["operator"] and words:
            yield tuple(words), token["operator"]
            words = []


def _script_of(command: Command) -> tuple[str, Path] | None:
    """The shell text that a command runs, and its folder."""
    arguments, folder = command.arguments, command.folder
    if command.program == "timeout":
        arguments = arguments[2:]
    if not arguments:
        return None
    program, operands = arguments[0].rpartition("/")[2], [word for word in arguments[1:] if not word.startswith("-")]
    if program in _SHELLS and operands:
        flags = "".join(word for word in arguments[1:3] if re.fullmatch(r"-\w+", word))
        text = operands[0] if "c" in flags else read_small(folder / operands[0])
        return f"set -e\n{text}" if text and "e" in flags else text, folder
    if program in ("make", "gmake"):
        return _make_recipes(arguments[1:], folder)
    if program in ("npm", "yarn", "pnpm") and operands:
        return _npm_script(arguments, operands[1] if operands[0] == "run" and operands[1:] else operands[0], folder)
    text = read_small(folder / arguments[0]) if "/" in arguments[0] else ""
    shebang = re.match(r"#!.*\b(?:ba|da|z)?sh\b( -\w*e)?", text)
    return (f"set -e\n{text}" if shebang[1] else text, folder) if shebang else None


def _npm_script(arguments: tuple[str, ...], name: str, folder: Path) -> tuple[str, Path] | None:
    try:
        scripts = json.loads(read_small(folder / "package.json"))["scripts"]
        passed_on = shlex.join(arguments[arguments.index("--") + 1 :]) if "--" in arguments else ""
        steps = [scripts.get(f"pre{name}"), f"{scripts[name]} {passed_on}", scripts.get(f"post{name}")]
        return " && ".join(filter(None, steps)), folder
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def _make_recipes(arguments: tuple[str, ...], folder: Path) -> tuple[str, Path]:
    """The recipes of the goals and of their prerequisites, which make runs until one fails."""
    line = " ".join(arguments)
    if moved := re.search(r"(?:^| )-C ?(\S+)", line):
        folder = folder / moved[1]
    named = re.search(r"(?:^| )-f ?(\S+)", line)
    names = (named[1],) if named else ("GNUmakefile", "makefile", "Makefile")
    makefile = next(filter(None, (read_small(folder / name) for name in names)), "").replace("\\\n", " ")
    variables = dict(re.findall(r"^(\w+)[ \t]*[:?]?=[ \t]*(.*)", makefile, re.MULTILINE))
    makefile = re.sub(r"(?<!\$)\$[({](\w+)[)}]", lambda found: variables.get(found[1], f"${found[1]}"), makefile)
    rules: dict[str, tuple[list[str], list[str]]] = {}
    for targets, needs, recipe in re.findall(r"^([\w/][^:=\n]*):(?!=)(.*)((?:\n+\t.*)*)", makefile, re.MULTILINE):
        prerequisites, _, inline = needs.partition(";")
        for target in targets.split():
            rule = rules.setdefault(target, ([], []))
            rule[0].extend(prerequisites.split())
            rule[1].extend(step.strip().lstrip("@+-") for step in (inline, *recipe.split("\n")) if step.strip())
    waiting: list[str | list[str]] = [*([word for word in arguments if word in rules] or list(rules)[:1])]
    steps: list[str] = []
    while waiting:
        goal = waiting.pop(0)
        if isinstance(goal, list):
            steps += goal
        elif goal in rules:
            prerequisites, recipe = rules.pop(goal)
            waiting[:0] = [*prerequisites, recipe]
    return " && ".join(steps).replace("$$", "$").replace("$MAKE", "make"), folder
