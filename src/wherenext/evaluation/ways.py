"""How an experiment asks for its targets, and so what a model may know of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from wherenext.arrays import Ints
from wherenext.errors import InputError
from wherenext.evaluation.days_ahead import check_horizons
from wherenext.evaluation.en_route import ask_en_route, check_share
from wherenext.signals.timeline import Queries
from wherenext.signals.window import Window, as_window
from wherenext.signals.world import World

_DESCRIPTIONS = {
    "hidden": "time hidden, asked as the last visit ends",
    "live": "time hidden, asked partway through the last visit",
    "given": "time given",
    "en-route": "time hidden, asked at {:.0%} of the time of each logged trip",
}


@dataclass(frozen=True)
class Way:
    """A way of asking."""

    mode: str
    window: Window
    share: float  # of each trip, in mode "en-route"
    horizons: Sequence[timedelta]  # at which to score whereabouts as well

    @staticmethod
    def chosen(
        time_given: bool,
        live: bool,
        window: Window | str,
        en_route: float | None = None,
        ahead: str | timedelta | Sequence[str | timedelta] = (),
    ) -> "Way":
        """Return the way that the arguments of `evaluate` name."""
        horizons, is_en_route = check_horizons(ahead), en_route is not None
        modes = {"given": time_given, "live": live, "en-route": is_en_route, "hidden": horizons}
        if sum(map(bool, modes.values())) > 1:
            raise InputError("Give only one of `time_given=`, `live=`, `en_route=` and `ahead=`.")
        if horizons and window is not None:
            raise InputError("Whereabouts read a whole history. Leave out `window=` or `ahead=`.")
        check_share(en_route or 0)
        mode = next(filter(modes.get, modes), "hidden")
        return Way(mode, as_window(window), en_route or 0, horizons)

    @property
    def description(self) -> str:
        text = _DESCRIPTIONS[self.mode].format(self.share)
        if isinstance(self.window, timedelta):
            return f"{text}, from the person's last {self.window / timedelta(days=1):g} days"
        return f"{text}, from the person's last {self.window:,} visits" if self.window else text

    @property
    def modes(self) -> list[str]:
        """What a model must be fitted for."""
        if self.share or self.horizons:
            return ["hidden", "en-route"]
        return ["hidden" if self.mode == "en-route" else self.mode]

    def ask(self, world: World, rows: Ints, training: Ints) -> Queries:
        if self.mode == "en-route":
            return ask_en_route(world, rows, self.share)
        return world.ask(rows, self.mode, world.timeline.start[training].max())
