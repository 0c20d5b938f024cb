"""Reads the wording that Reactor's default templates have left in forks' histories.

That text can never be rewritten, so these readers stay. A trailer or a key with the same fact comes first.
"""

import re
from itertools import pairwise

from reactor.ledger.upstream import Reference, reference_in, references_in

_SIGNS_OF_A_CONFLICT = ("[CONFLICTS]", "Unresolved conflicts:", "conflicts remain", "Conflicts:\n")
_QUOTED_SUBJECT_OR_HASH = re.compile(
    r"^Upstream commit message:\r?\n`{3,}\r?\n> ([^\r\n]*)|^Reactor \S+ Revision: ([0-9a-f]+)", re.MULTILINE
)


def commits_named_in_reason(reason: str, project: str | None) -> tuple[Reference, ...]:
    """What a blocked pick needs, from a reason such as "blocked: it needs #1, #2, which were left out"."""
    references = (reference_in(found, project) for found in references_in(reason))
    return tuple(dict.fromkeys(filter(None, references)))


def mentions_unresolved_conflicts(message: str) -> bool:
    """Whether a commit's message is that of a conflict draft, or has git's own list of conflicts."""
    return any(sign in message for sign in _SIGNS_OF_A_CONFLICT)


def quoted_subjects(message: str) -> dict[str, str]:
    """The subject that each pick of a message quotes, by the hash in its revision line."""
    found = _QUOTED_SUBJECT_OR_HASH.findall(message)
    return {sha: subject for (subject, _), (_, sha) in pairwise(found) if subject and sha}


def is_reason_for_waiting_on(reason: str, name: str) -> bool:
    """Whether a decision without `along_with` was made by `--and-blocked`, along with the change of this name."""
    return reason.startswith(f"It needs {name}.")
