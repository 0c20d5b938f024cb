"""Which of upstream's commits `[watch]` selects. The bot takes them, and `status --max-age` times them."""

import re
from collections.abc import Sequence

from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.settings.patterns import matcher
from reactor.settings.schema import Watch


def selected_by(watch: Watch, ledger: Ledger, entries: Sequence[Entry]) -> list[Entry]:
    """Those of the entries that `[watch]` selects, whatever their state. A merge takes them all."""
    if watch.mode == "merge":
        return list(entries)
    source = ledger.source
    if watch.since:
        since = source.upstream.commit(watch.since).sha
        later = set(source.repo.shas("--first-parent", ledger.upstream_tip, f"^{since}"))
        entries = [entry for entry in entries if entry.commit.sha in later]
    fixes = {entry.commit.sha for entry in ledger.wanted_fixes} if watch.follow_ups else set()
    paths = ledger.paths_of([entry.commit for entry in entries]) if watch.paths else {}

    def fits_the_filters(entry: Entry) -> bool:
        if watch.title and not re.search(watch.title, entry.commit.subject):
            return False
        return not watch.paths or any(map(matcher(watch.paths), paths[entry.commit.sha]))

    return [entry for entry in entries if entry.commit.sha in fixes or fits_the_filters(entry)]
