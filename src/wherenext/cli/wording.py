"""Answers as lines for people to read, each in the local time of its person."""

from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from itertools import groupby
from statistics import fmean
from typing import Any

Row = dict[str, Any]
Zones = Mapping[str, tzinfo]

_STATUS = {
    "staying": "staying",
    "travelling": "travelling",
    "stale": "not seen for a long time",
    "unknown": "not known to the model, so this is the crowd's answer",
}
#: In a day plan, a second place is mentioned from this probability on.
_WORTH_A_MENTION = 0.2


def predictions(rows: list[Row], zones: Zones) -> list[str]:
    lines = []
    for row, following in zip(rows, [*rows[1:], {"rank": 1}], strict=False):
        zone = zones.get(row["user"], UTC)
        if row["rank"] == 1:
            lines += _heading(row, zone)
        where = "" if row["lat"] is None else f"  {row['lat']:.5f}, {row['lon']:.5f}"
        title = f"{_title(row)} ({row['place']}){where}"
        lines.append(f"  {row['rank']:>2}. {row['probability']:6.1%}  {title}")
        if row.get("arrival") and row["status"] != "stale" and row["probability"] >= 0.005:
            lines.append(f"{'':14}arrives {_interval(row, 'arrival', zone)}")
        if row.get("reasons"):
            lines.append(f"{'':14}{row['reasons']}")
        if following["rank"] == 1:
            new = f" (somewhere new: {row['somewhere_new']:.1%})" if row.get("start") else ""
            lines.append(f"      {row['none_of_these']:6.1%}  none of these{new}")
    return lines


def _heading(row: Row, zone: tzinfo) -> list[str]:
    if row.get("step", 1) > 1:
        return [f"  {row['step']} visits ahead:"]
    status = _STATUS[row["status"]]
    if row["here"] is not None:
        status += (
            f" at {_brief(row['here_name'])} since {_time(row['here_since'], zone, row['as_of'])}"
        )
    lines = ["", f"{row['user']}: {status}, as of {_dated(row['as_of'], zone)}"]
    for event, verb in (("departure", "leaves"), ("start", "next visit")):
        if row.get(event) and row["status"] != "stale":
            lines.append(f"  {verb} {_interval(row, event, zone)}")
    is_first = row["rank"] == 1 and row.get("start")
    if is_first and row["somewhere_new"] > max(row["probability"], 0.5):
        lines.append(f"  most likely somewhere new: {row['somewhere_new']:.1%}")
    return lines


def chances(rows: list[Row], zones: Zones, place: str) -> list[str]:
    return [
        f"{row['user']}: 100%, at {place} already"
        if row["already_there"]
        else f"{row['user']}: {row['probability']:.1%} to reach {place} by "
        + _dated(row["by"], zones.get(row["user"], UTC))
        for row in rows
    ]


def day_plans(rows: list[Row], zones: Zones, place: str | None) -> list[str]:
    """Give a line to each run of times with the same likeliest place, or about the same chance."""
    lines = []
    for user, group in groupby(rows, lambda row: row["user"]):
        zone = zones.get(user or rows[0]["user"], UTC)
        times = [list(listed) for _, listed in groupby(group, lambda row: row["time"])]
        who = ("anybody" if user is None else user) + (f" at {place}" if place else "")
        lines += ["", f"{who}, from {_dated(times[0][0]['time'], zone)}"]
        key = _fifths if place else _likeliest
        for run in (list(run) for _, run in groupby(times, key)):
            first, last = run[0][0], run[-1][0]
            until = "" if first is last else f" to {_time(last['time'], zone, first['time'])}"
            span, share = (
                _time(first["time"], zone) + until,
                fmean(t[0]["probability"] for t in run),
            )
            lines.append(f"  {span:<22} {share:4.0%}  {'' if place else _places(run)}".rstrip())
    return lines


def _fifths(listed: list[Row]) -> object:
    return round(5 * listed[0]["probability"])


def _likeliest(listed: list[Row]) -> object:
    return listed[0]["place"]


def _places(run: list[list[Row]]) -> str:
    shares: dict[str, float] = {}
    for row in (row for listed in run for row in listed[1:]):
        title = _brief_title(row)
        shares[title] = shares.get(title, 0) + row["probability"] / len(run)
    second = max(shares, key=shares.__getitem__, default="")
    otherwise = (
        f" (or {second}: {shares[second]:.0%})" if shares.get(second, 0) >= _WORTH_A_MENTION else ""
    )
    return _brief_title(run[0][0]) + otherwise


def _title(row: Row) -> str:
    called = ", ".join(text for text in (row["name"], row["label"]) if text)
    return str(called or row["description"])


def _brief_title(row: Row) -> str:
    if row["place"] is None:
        return "elsewhere or on the way"
    return str(row["name"] or row["label"] or f"{_brief(row['description'])} ({row['place']})")


def _brief(description: str) -> str:
    """Keep where a place lies, and leave out when the person goes."""
    return description.partition(", ")[0]


def _interval(row: Row, event: str, zone: tzinfo) -> str:
    low, best, high = (row[event + edge] for edge in ("_low", "", "_high"))
    is_one_day = low.astimezone(zone).date() == high.astimezone(zone).date()
    earliest, latest = (_time(edge, zone, best, not is_one_day) for edge in (low, high))
    spread = f" (80%: {earliest} to {latest})" if low < high else ""
    return f"about {_time(best, zone, row['as_of'], weekday=True)}{spread}"


def _time(
    moment: datetime, zone: tzinfo, beside: datetime | None = None, weekday: bool = False
) -> str:
    """Leave out the day where the time beside it has said it, and the date within a week of it."""
    local = moment.astimezone(zone)
    days = None if beside is None else abs((local.date() - beside.astimezone(zone).date()).days)
    if days == 0 and not weekday:
        return f"{local:%H:%M}"
    return f"{local:%a %H:%M}" if (days or 0) < 7 else f"{local:%a} {local.day} {local:%b %Y %H:%M}"


def _dated(moment: datetime, zone: tzinfo) -> str:
    local = moment.astimezone(zone)
    return f"{local:%a} {local.day} {local:%b %Y %H:%M %Z}"
