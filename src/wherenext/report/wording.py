"""The page's templates, and how they write numbers and times."""

from datetime import datetime, tzinfo

import jinja2


def templates(zone: tzinfo) -> jinja2.Environment:
    """Return templates that escape every value, and show times in this zone."""

    def day(moment: datetime) -> str:
        local = moment.astimezone(zone)
        return f"{local.day} {local:%b %Y}"

    def time(moment: datetime, beside: datetime | None = None) -> str:
        """Leave out the date where the time beside it has said it."""
        local = moment.astimezone(zone)
        if beside is not None and day(beside) == day(moment):
            return f"{local:%H:%M}"
        return f"{local:%a} {day(moment)}, {local:%H:%M}"

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wherenext.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"percent": _percent, "counted": _counted, "day": day, "time": time}
    return environment


def _percent(share: float) -> str:
    """Round to whole percents, but never to a certainty that is not one."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"
