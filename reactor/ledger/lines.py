"""A change as counts of its lines. Such counts add up, so several picks can be compared with one commit."""

from bisect import bisect_left
from collections import Counter

#: How often a change adds (above 0) or removes (below 0) each line, by the fork's path and the line's text.
Lines = Counter[tuple[str, bytes]]


def size(lines: Lines) -> int:
    return sum(map(abs, lines.values()))


def common(one: Lines, other: Lines) -> int:
    """How many lines both changes add, or both remove."""
    return sum(min(abs(count), abs(other[line])) for line, count in one.items() if count * other[line] > 0)


def telling(lines: Lines) -> Lines:
    """What a change adds, or if that is nothing, what it removes. Any other edit of a line removes it too."""
    return +lines or lines


def opposes(one: Lines, other: Lines) -> bool:
    """One adds a line that the other removes."""
    return any(count * other[line] < 0 for line, count in one.items())


def line_changes(before: bytes, after: bytes) -> dict[bytes, int]:
    """Order and indentation aside. Lines such as `}` are in every change, and prove nothing."""
    before, after = _without_common_ends(before, after)
    old, new = Counter(before.split(b"\n")), Counter(after.split(b"\n"))
    counts: Counter[bytes] = Counter()
    for line in {line for line, _ in old.items() ^ new.items()}:
        if line.strip(b" \t\r(){}[];,"):
            counts[line.strip()] += new[line] - old[line]
    return {line: count for line, count in counts.items() if count}


def _without_common_ends(one: bytes, other: bytes) -> tuple[bytes, bytes]:
    """Drops the whole lines with which both begin and end. Counting those would take most of the time."""
    lengths = range(1, min(len(one), len(other)) + 1)
    same = bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])
    start = one.rfind(b"\n", 0, same) + 1
    one, other = one[start:], other[start:]
    lengths = range(1, min(len(one), len(other)) + 1)
    same = bisect_left(lengths, True, key=lambda length: one[-length:] != other[-length:])
    line_break = one.find(b"\n", len(one) - same)
    dropped = len(one) - line_break if line_break >= 0 else 0
    return one[: len(one) - dropped], other[: len(other) - dropped]
