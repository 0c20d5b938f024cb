"""Brings an open PR's text up to date without losing what a person wrote there."""

import json
import re

from msgspec import Struct

from reactor import limits
from reactor.forge.protocol import PullRequest
from reactor.pulls.marker import MARKER_LINE, Marker, Written
from reactor.pulls.text import FOLD_END, FOLD_START, FOOTER_HEADING, PullText, text_length
from reactor.render.revisions import revisions_in
from reactor.storage import digest

_REVISION_BLOCK = re.compile(
    rf"^(?:{re.escape(FOLD_START)})?{re.escape(FOOTER_HEADING)}\n(`{{3,}})\n.*?^\1$(?:{re.escape(FOLD_END)})?",
    re.MULTILINE | re.DOTALL,
)


class Update(Struct, frozen=True):
    title: str
    body: str
    # Reactor's new text, where a person has rewritten the old.
    comment: str | None = None


def updated_text(pull: PullRequest, earlier: Marker | None, new: PullText) -> Update:
    text = _REVISION_BLOCK.sub("", MARKER_LINE.sub("", pull.body)).strip()
    written = (earlier.written or _written_if_unedited(pull, earlier, text)) if earlier else None
    if written is None:
        # Either may be the person's. A title with Reactor's tags would mislead once they are outdated.
        title = new.title if _same_but_for_tags(pull.title, new.title) else pull.title
        return _fitted(Update(title, text + new.footer, new.prose), pull)
    title = new.title if digest(pull.title) == written.title else pull.title
    for start in (0, *(found.end() for found in re.finditer("\n", text))):
        end = start + written.prose_length
        if digest(text[start:end]) == written.prose:
            return _fitted(Update(title, text[:start] + new.prose + text[end:] + new.footer), pull)
    is_news = digest(new.prose) != written.prose
    return _fitted(Update(title, text + new.footer, new.prose if is_news else None), pull)


def _fitted(update: Update, pull: PullRequest) -> Update:
    """Where both texts do not fit, the person's stays."""
    if text_length(update.body) <= limits.PR_BODY_CHARACTERS:
        return update
    return Update(update.title, pull.body, update.comment)


def _same_but_for_tags(one: str, other: str) -> bool:
    tags = re.compile(r"\[(?:RESOLVED|CONFLICTS)\]")
    return tags.sub("", one) == tags.sub("", other)


def _written_if_unedited(pull: PullRequest, marker: Marker, prose: str) -> Written | None:
    """For a marker with no `written` key, whose one digest covers the title, the text and the revision lines."""
    stored = json.loads(MARKER_LINE.findall(pull.body)[-1])
    stored.pop("digest", None)
    revisions = [{"verb": each.verb, "sha": each.sha, "reason": each.reason} for each in revisions_in(pull.body)]
    for ending in ("\n", "\n\n", "", "\n\n\n"):
        if digest(pull.title, prose + ending, revisions, stored) == marker.digest:
            return Written(digest(pull.title), digest(prose), len(prose))
    return None
