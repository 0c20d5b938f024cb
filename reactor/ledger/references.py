"""How a message names a commit: by hash, by PR number, or by a link to either."""

import re
from collections.abc import Iterator

from msgspec import Struct

_PROJECT = r"[\w.-]{1,100}/[\w.-]{1,100}"
REFERENCE = re.compile(
    rf"https?://[^\s/]{{1,100}}/(?P<linked_project>{_PROJECT})/(?:-/)?"
    r"(?:(?:pulls?|merge_requests)/(?P<linked_pr>[0-9]{1,9})|commit/(?P<linked_sha>[0-9a-f]{7,40}))\b"
    rf"|(?<![\w./-])(?:(?P<project>{_PROJECT})?#|(?:gh|GH)-|PR ?)(?P<pr>[0-9]{{1,9}})\b"
    r"|(?<![\w./-])(?P<sha>[0-9a-f]{7,40})\b"
)
_DIGIT = re.compile("[0-9]")
#: What stands between two references of one list, or between the text and the address of a Markdown link.
NEXT_IN_LIST = re.compile(r"(?:,? and|,| &| \+)? ?(?:commit |PR (?=#))?|\]\(")


class Reference(Struct, frozen=True):
    """Just one field is set."""

    sha: str = ""
    pr: int = 0
    subject: str = ""


def references_in(text: str) -> Iterator[re.Match[str]]:
    """As `REFERENCE.finditer`, which is slow on prose: this tries it only in the words that hold a digit."""
    end = 0
    while digit := _DIGIT.search(text, end):
        start = max(end, text.rfind(" ", end, digit.start()) + 1 - len("PR "))
        space = text.find(" ", digit.start())
        end = space if space >= 0 else len(text)
        yield from REFERENCE.finditer(text, start, end)


def reference_in(found: re.Match[str], project: str | None) -> Reference | None:
    """What a match of REFERENCE names. None if that is in another project than `project`, an OWNER/NAME."""
    named_project = found["project"] or found["linked_project"]
    if named_project and project and named_project.lower() != project.lower():
        return None
    if number := found["pr"] or found["linked_pr"]:
        return Reference(pr=int(number))
    return Reference(sha=found["sha"] or found["linked_sha"])


def listed_at(text: str, start: int, project: str | None) -> list[Reference]:
    """The reference that begins at `start`, and those that follow it as a list."""
    references = []
    while found := REFERENCE.match(text, start):
        if reference := reference_in(found, project):
            references.append(reference)
        between = NEXT_IN_LIST.match(text, found.end())
        start = between.end() if between else found.end()
    return references
