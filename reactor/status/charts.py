"""The trend, as the page's charts and in a sentence."""

from collections.abc import Sequence

from msgspec import Struct

from reactor.ledger.overview import DAY
from reactor.render.text import plural
from reactor.status.trend import Moment
from reactor.status.wording import day

_SIZE = 100
_RECENT = 30 * DAY


class Chart(Struct, frozen=True, kw_only=True):
    title: str
    # For an SVG polyline in a square of _SIZE.
    points: str
    top: int
    # At the left, in the middle and at the right.
    dates: tuple[str, ...]


def charts(moments: Sequence[Moment]) -> list[Chart]:
    if not moments or moments[0].time == moments[-1].time:
        return []
    dates = tuple(day(moments[index].time) for index in (0, len(moments) // 2, -1))
    return [
        _chart("Commits waiting", [moment.waiting for moment in moments], dates),
        _chart("Days that the frontier is behind", [moment.lag_days for moment in moments], dates),
    ]


def _chart(title: str, values: Sequence[float], dates: tuple[str, ...]) -> Chart:
    top = max(1, *values)
    step = _SIZE / (len(values) - 1)
    points = (f"{index * step:.1f},{_SIZE * (1 - value / top):.1f}" for index, value in enumerate(values))
    return Chart(title=title, points=" ".join(points), top=int(top), dates=dates)


def trend_in_words(moments: Sequence[Moment]) -> str:
    if not moments:
        return ""
    last = moments[-1]
    earlier = min(moments, key=lambda moment: abs(last.time - _RECENT - moment.time))
    days = round((last.time - earlier.time) / DAY)
    if not days:
        return ""
    period = f"in the {plural(days, 'day')} to {day(last.time)}"
    if last.waiting == earlier.waiting:
        return f"Holding steady: {period}, the number of waiting commits began and ended at {last.waiting}."
    direction, verb = ("Falling behind", "rose") if last.waiting > earlier.waiting else ("Catching up", "fell")
    return f"{direction}: {period}, the number of waiting commits {verb} from {earlier.waiting} to {last.waiting}."
