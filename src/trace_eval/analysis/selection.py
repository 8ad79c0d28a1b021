"""Parses the options that say which runs to analyse."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import TypedDict

from trace_eval.base.errors import TraceEvalError

ORIGINS = ("live", "scenario", "replay")
UNTIMED = "runs with no time, which the period leaves out"
"""Gates give this as the reason for having no verdict."""
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_AGO = re.compile(
    r"(\d+(?:\.\d+)?) ?(s|m|h|d|w)(?:ec(?:ond)?s?|in(?:ute)?s?|ours?|rs?|ays?|eeks?)?(?: ago)?", re.IGNORECASE
)

Moment = str | datetime | timedelta | None
PathLike = str | os.PathLike[str]


class SelectionOptions(TypedDict, total=False):
    """Which runs to read, and how. Every function that reads runs takes these; `analyze` describes them."""

    since: Moment
    until: Moment
    where: str | None
    origin: str | Sequence[str] | None
    prices: PathLike | None
    cluster: str | None
    sample_rate: float


@dataclass(frozen=True)
class Selection:
    """Says which runs to analyse. Times are in UTC without a zone, as in the tables."""

    since: datetime | None = None
    until: datetime | None = None
    origins: tuple[str, ...] | None = None
    where: str | None = None
    sample_rate: float = 1
    """This is the share of runs that sampling kept. It applies to runs whose spans state no rate."""

    @property
    def filters(self) -> bool:
        return bool(self.since or self.until or self.where)


def select(
    since: Moment, until: Moment, where: str | None, origin: str | Sequence[str] | None, sample_rate: float = 1
) -> Selection:
    asked = [name.strip() for name in origin.split(",")] if isinstance(origin, str) else list(origin or ())
    for name in asked:
        if name not in (*ORIGINS, "all"):
            raise TraceEvalError(f"unknown origin {name!r}; expected {', '.join(ORIGINS)} or all")
    origins = None if not asked or "all" in asked else tuple(sorted(asked))
    return Selection(parse_moment(since), parse_moment(until), origins, where or None, checked_rate(sample_rate))


def checked_rate(sample_rate: float) -> float:
    if not 1e-9 <= sample_rate <= 1:
        raise TraceEvalError(
            f"the sample rate must be the share of runs kept, such as 0.1 for 1 in 10, not {sample_rate:g}"
        )
    return float(sample_rate)


def parse_age(value: str) -> timedelta:
    if _AGO.fullmatch(value.strip()) and (moment := parse_moment(value)):
        age = datetime.now(UTC).replace(tzinfo=None) - moment
        if age >= timedelta(seconds=1):
            return age
    raise TraceEvalError(f"{value!r} is not an age; write one like 12h, 30d or 8w")


def parse_moment(value: Moment) -> datetime | None:
    """Parse an age such as `2h`, or an ISO 8601 date or time, which is UTC unless it names a zone."""
    if value is None:
        return None
    try:
        if isinstance(value, str):
            ago = _AGO.fullmatch(value.strip())
            if ago and ago[0].endswith("M"):
                raise TraceEvalError(f"{value} may be minutes or months; write it like 30m or 180d")
            value = (
                timedelta(**{_UNITS[ago[2].lower()]: float(ago[1])}) if ago else datetime.fromisoformat(value.strip())
            )
        if type(value) is date:
            value = datetime.combine(value, time())
        moment = datetime.now(UTC) - value if isinstance(value, timedelta) else value
        return (moment.astimezone(UTC) if moment.tzinfo else moment).replace(tzinfo=None)
    except (ValueError, OverflowError):
        raise TraceEvalError(f"{value!r} is not a time; write one like 30m, 24h, 7d or 2027-01-31T09:00") from None
