"""Each family of signals, counted afresh from a query's past as its meanings say.

A function takes a query and yields the signals of each candidate in turn. For a new family, add a
function of its name, and enter it in `REFERENCES`.
"""

import itertools
import math
from collections import Counter

import numpy as np
from signals.plain import DAY, apart, bell, km, latest, log_hours, running_mean
from signals.references_of_others import crowd, friends

NAN = math.nan
ORDER = 3


def memory(asked):
    for place in asked.candidates:
        yield {"visits": len(asked.visits_to(place)), "is_current": place == asked.past[-1].place}


def chain(asked):
    places, followed = [visit.place for visit in asked.past], {}
    for k in range(1, ORDER + 1):
        followed[k] = [places[n] for n in range(k, len(places)) if places[n - k : n] == places[-k:]]
    for place in asked.candidates:
        shares = {f"share_{k}": to.count(place) / max(len(to), 1) for k, to in followed.items()}
        yield shares | {f"support_{k}": len(to) for k, to in followed.items()}


def _runs_of_days(visits):
    """Group consecutive visits by local day. Travel can bring a day back."""
    return [list(run) for _, run in itertools.groupby(visits, lambda visit: visit.clock.day)]


def _on_the_day(visits, day):
    return len(_runs_of_days(visits)[-1]) if visits[-1].clock.day == day else 0


def moment(asked):
    past, leaving = asked.past, asked.leaving
    places, gaps = [visit.place for visit in past], [move.log_gap for move, _ in asked.moves]
    is_new = [place not in places[:n] for n, place in enumerate(places)][1:]
    signals = {
        "hour": leaving.clock.hour,
        "arrived_hour": leaving.arrived_hour,
        "weekday": leaving.arrival.weekday,
        "day_off": leaving.arrival.off,
        "day_off_tomorrow": leaving.clock.off_tomorrow,
        "hours_to_go": asked.hours_to_go if asked.is_ongoing else NAN,
        "log_dwell": leaving.log_dwell,
        "log_idle": log_hours(leaving.instant - leaving.left),
        "log_gap": leaving.log_gap,
        "log_last_gap": [0, *gaps][-1],
        "log_usual_gap": running_mean(gaps, 0.03),
        "at_hour": leaving.arrival.hour,
        "days_ahead": leaving.arrival.day - past[-1].clock.day,
        "history": len(past),
        "places": len(set(places)),
        "visits_here": places.count(places[-1]),
        "visits_today": _on_the_day(past, leaving.arrival.day),
        "new_lately": running_mean(is_new, 0.2, start=1),
        "new_rate": running_mean(is_new, 0.03, start=1),
        "repeat_rate": running_mean([a == b for a, b in itertools.pairwise(places)], 0.03),
    }
    return [signals] * len(asked.candidates)


def habit(asked):
    past, then = asked.past, asked.leaving.arrival
    steps_ago = np.arange(len(past))[::-1]
    days_ago = (past[-1].start - np.array([visit.start for visit in past])) / DAY
    weights = {f"share_{n}_visits": 0.5 ** (steps_ago / n) for n in (3, 12, 50)}
    weights |= {f"share_{n}_day{'s' * (n > 1)}": 0.5 ** (days_ago / n) for n in (1, 7, 30)}
    all_days = _runs_of_days(past)
    for position, place in enumerate(asked.candidates):
        is_there, visits = np.array([one.place == place for one in past]), asked.visits_to(place)
        signals = {name: weight[is_there].sum() / weight.sum() for name, weight in weights.items()}
        signals |= {"share": is_there.mean(), "share_since_first": 0, "share_of_days": 0}
        if not visits:
            yield _NanIfMissing(signals)
            continue
        days, last = _runs_of_days(visits), visits[-1]
        since = log_hours((asked.at or asked.leaving.instant) - last.start)
        returns = [log_hours(b[0].start - a[-1].start) for a, b in itertools.pairwise(days)]
        stays = [one for one in past[:-1] if one.place == place and one.end]
        mornings = sum(day[0].place == place for day in all_days)
        yield signals | {
            "share_since_first": (len(visits) - 0.9) / (steps_ago[is_there][0] + 3),
            "share_of_days": len(days) / len(all_days),
            "visits_since": steps_ago[is_there][-1],
            "places_since": position,
            "log_hours_since": since,
            "days_since": then.day - last.clock.day,
            "overdue": since - running_mean(returns, 0.25) if returns else NAN,
            "hours_from_last_clock": apart(then.hour, last.clock.hour),
            "times_today": _on_the_day(visits, then.day),
            "twice_a_day": (sum(len(day) > 1 for day in days) + 0.1) / (len(days) + 1),
            "repeats": ((is_there[1:] & is_there[:-1]).sum() + 0.1) / (len(visits) + 1),
            "opens_the_day": (mornings + 0.3) / (len(visits) + 1),
            "log_usual_dwell": np.mean([log_hours(s.end - s.start) for s in stays] or [NAN]),
        }


class _NanIfMissing(dict):
    def __missing__(self, _):
        return NAN


def rhythm(asked):
    query, votes = asked.leaving, {}

    def half_hour(clock):
        return (clock.hour * 2 // 1 + 0.5) / 2

    for move, visit in [(None, asked.past[0]), *asked.moves]:
        clock = visit.clock
        if asked.at:
            narrow, wide = (
                bell(apart(half_hour(clock), query.arrival.hour), h) for h in (0.6, 2.2)
            )
        else:
            ahead = (half_hour(clock) - query.clock.hour + 0.25) % 24
            narrow, wide = math.exp(-ahead / 1.5), math.exp(-ahead / 8)
        same_kind, same_weekday = (
            clock.off == query.arrival.off,
            clock.weekday == query.arrival.weekday,
        )
        fading = 0.5 ** ((asked.past[-1].start - visit.start) / DAY / 14)
        vote = {
            "hour": narrow,
            "hours": wide,
            "hour_and_day": same_kind * (narrow + 0.2 * wide),
            "hours_and_weekday": same_weekday * wide,
            "hours_lately": fading * (narrow + 0.5 * wide),
            "weekday": same_weekday,
            "day_type": same_kind,
        } | dict.fromkeys(("leaving", "leaving_and_day", "gap"), 0)
        if move:
            hours, gap = (
                apart(half_hour(move.clock), query.clock.hour),
                (move.log_gap * 4 // 1 + 0.5) / 4,
            )
            vote["leaving"] = bell(hours, 0.6)
            vote["leaving_and_day"] = (move.clock.off == query.clock.off) * bell(hours, 2.2)
            vote["gap"] = bell(gap - query.log_gap, 0.5) if asked.at else 0
        for counted in (visit.place, None):
            votes.setdefault(counted, Counter()).update({k: float(v) for k, v in vote.items()})
    for place in asked.candidates:
        here, visits = votes.get(place, Counter()), max(len(asked.visits_to(place)), 1)
        shares = {
            f"{name}_share": here[name] / (total + 0.3) for name, total in votes[None].items()
        }
        yield shares | {f"{name}_fit": here[name] / visits for name in ("hour", "hours", "gap")}


def _likeness(asked, move):
    """How like the query an earlier move was: by clock, dwell, gap and the clock on arrival."""
    query, hours = asked.leaving, apart(move.clock.hour, asked.leaving.clock.hour)
    clock, dwell = bell(hours, 1.2), bell(move.log_dwell - query.log_dwell, 0.5)
    if asked.is_ongoing:
        clock = bell(hours, 3) * bell(apart(move.arrived_hour, query.arrived_hour), 4)
        dwell = 0.05 if move.dwell and move.dwell < asked.now - query.visit.start else 1
    elif not (move.dwell and query.dwell):
        dwell = 0.05 if query.dwell else 1
    clock *= 1 if move.clock.off == query.clock.off else 0.3
    if not asked.at:
        return clock, dwell, 0.05 if move.log_gap < log_hours(query.instant - query.left) else 1, 1
    arrival = bell(apart(move.arrival.hour, query.arrival.hour), 1.2)
    return clock, dwell, bell(move.log_gap - query.log_gap, 0.4), arrival


def precedent(asked):
    votes, mismatches = {place: Counter() for place in asked.candidates}, {}
    *_, came_from, here = places = [None, *(visit.place for visit in asked.past)]
    from_here = [(n, *move) for n, move in enumerate(asked.moves) if move[0].visit.place == here]
    for age, (number, move, to) in enumerate(from_here[::-1][:96]):
        clock, dwell, gap, arrival = _likeness(asked, move)
        route, slow = 1 if places[number] == came_from else 0.3, 0.98**age
        all_at_once = route * (clock + 0.05) * (dwell + 0.2) * (gap + 0.05) * (arrival + 0.2)
        votes.get(to.place, Counter()).update(
            lately=0.8**age,
            at_this_hour=slow * clock,
            after_this_dwell=slow * dwell,
            after_this_gap=slow * gap,
            arriving_then=slow * arrival,
            on_this_route=slow * route**3 * (clock + 0.2),
            on_such_occasions=slow * all_at_once,
        )
        given = asked.leaving.log_gap if asked.at else 0
        mismatches.setdefault(to.place, []).append(move.log_gap - given)
    spots = {place: asked.known(place, "lat", "lon") for place in asked.recent_places}
    for age, (move, to) in enumerate(asked.moves[::-1][:128], start=1):
        clock, _, gap, arrival = _likeness(asked, move)
        timely = 0.99**age * (clock + 0.2) * (gap + 0.2) * (arrival + 0.05)
        away = np.nan_to_num(km(spots[move.visit.place], spots[here]), nan=math.inf)
        votes.get(to.place, Counter()).update(
            at_such_times=timely,
            from_next_door=timely / (1 + (away / 0.15) ** 2),
            from_this_area=timely / (1 + away**2),
        )
    total = sum(votes.values(), Counter())
    names = "lately at_this_hour after_this_dwell after_this_gap arriving_then on_this_route "
    names += "on_such_occasions from_next_door from_this_area at_such_times"
    for place, own in votes.items():
        yield {f"next_{name}": own[name] / (total[name] + 0.2) for name in names.split()} | {
            "such_occasions": total["on_such_occasions"],
            "log_gap_mismatch": min(mismatches.get(place, [NAN]), key=abs),
        }


def walk(asked):
    slots = {place: number for number, place in enumerate(asked.recent_places)}
    counts, walks = np.zeros((len(slots), len(slots))), np.zeros((3, len(slots) + 1))
    for move, to in asked.moves:
        counts[slots[move.visit.place], slots[to.place]] += 1
    counts += np.diag(counts.sum(axis=1) == 0)  # a place that was never left keeps its mass
    for back, visit in enumerate(asked.past[::-1][:3]):
        mass = np.eye(len(slots))[slots[visit.place]]
        for _ in range(back + 1):
            mass = (mass * (mass >= 0.002)) @ (counts / counts.sum(axis=1, keepdims=True))
        walks[back, :-1] = mass
    intervals = np.digitize([visit.clock.hour for visit in asked.past], [10, 19])
    likely = intervals[[one.clock.weekday == asked.leaving.clock.weekday for one in asked.past]]
    if asked.at:
        likely = np.digitize([asked.leaving.arrival.hour], [10, 19])
    for place in asked.candidates:
        there = np.bincount(intervals, [one.place == place for one in asked.past], 3)
        shares = there / np.bincount(intervals, minlength=3).clip(1)
        signals = {f"walk_{back + 1}": walks[back, slots.get(place, -1)] for back in range(3)}
        yield signals | {"interval_share": shares[likely].sum() / max(len(likely), 1)}


def distance(asked):
    places = [visit.place for visit in asked.past]
    so_far = [places[: number + 1].count(place) for number, place in enumerate(places)]
    base, here, previous = (
        asked.known(place, "lat", "lon")
        for place in (places[np.argmax(so_far)], places[-1], asked.recent_places[:2][-1])
    )
    for place in asked.candidates:
        spot = asked.known(place, "lat", "lon")
        yield {
            "km": km(here, spot),
            "km_from_previous": km(previous, spot),
            "km_from_base": km(base, spot),
            "km_towards_base": km(base, here) - km(base, spot),
            "km_per_hour": km(here, spot) / math.exp(asked.leaving.log_gap),
            "km_far": np.fmax(km(here, spot) - 100, 0),
            "km_far_from_base": np.fmax(km(base, here) - 100, 0),
        }


def category(asked):
    hour = asked.leaving.arrival.hour if asked.at else (asked.leaving.clock.hour + 1) % 24
    origin = asked.known(asked.past[-1].place, "category")
    seen = {"kind_share": [], "kind_at_this_hour": [], "kind_after_this_kind": []}
    for number, (move, to) in enumerate(asked.moves):
        left, kind = (
            latest(asked.past[: number + 2], v.place, "category") for v in (move.visit, to)
        )
        conditions = True, to.clock.hour // 3 == hour // 3, left == origin
        for kinds, is_met in zip(seen.values(), conditions, strict=True):
            kinds += [kind] * int(is_met and kind != (None,))
    for place in asked.candidates:
        kind = asked.known(place, "category")
        yield {name: kinds.count(kind) / (len(kinds) + 1) for name, kinds in seen.items()}


def weather(asked):
    def kinds(instant):
        temperature, rain = asked.weather_at(instant)
        band = NAN if math.isnan(temperature) else int(temperature > 8) + int(temperature > 20)
        return np.array([band, NAN if math.isnan(rain) else rain >= 0.08])

    alike = [(to.place, kinds(move.instant) == kinds(asked.now)) for move, to in asked.moves]
    anywhere = sum((same for _, same in alike), np.zeros(2))
    for place in asked.candidates:
        seen = sum((same for to, same in alike if to == place), np.zeros(2))
        expected = anywhere * len(asked.visits_to(place)) / len(asked.past)
        values = *((seen + 2) / (expected + 2)), *asked.weather_at(asked.now)
        names = "temperature_lift", "rain_lift", "temperature_c", "rain_mm_h"
        yield dict(zip(names, values, strict=True))


REFERENCES = {
    family.__name__: family
    for family in (
        *(memory, chain, moment, habit, rhythm, precedent, walk),
        *(distance, category, weather, crowd, friends),
    )
}
