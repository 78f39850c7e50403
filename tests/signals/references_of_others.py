"""The plain versions of the families that read other people's visits."""

import itertools
import math
from collections import Counter

import numpy as np
from signals.plain import DAY, FRIENDSHIPS, apart, km


def _block(lat, lon, north=0, east=0):
    """The map cell, 0.004 degrees high and about as wide, at a point or next to it."""
    row = math.floor((lat + 90) / 0.004) + north
    around = int(360 * math.cos(math.radians(row * 0.004 - 90)) / 0.004)
    return row, math.floor((lon + 180) / 360 * around) + east


def crowd(asked):
    here, previous = [*asked.recent_places, None][:2]
    then, at_here = asked.leaving.arrival, asked.known(here, "lat", "lon")
    arrivals = [(a, to) for a, to in asked.crowd if not a or a.place != to.place]
    moves = Counter(
        (a.place, to.place) for a, to in arrivals if a and a.is_shared and to.start - a.left <= DAY
    )
    from_here = sum(count for (origin, _), count in moves.items() if origin == here)
    spots = {place: (one.lat, one.lon) for place, one in asked.first_visits.items() if one.lat}
    by_block, nearby = {}, Counter()
    for _, to in arrivals:
        by_block.setdefault(to.place in spots and _block(*spots[to.place]), []).append(to.place)
    for step in itertools.product((-1, 0, 1), repeat=2) if at_here[0] else ():
        for place in by_block.get(_block(*at_here, *step), [])[-48:]:
            nearby[place] += 1 / (1 + (km(at_here, spots[place]) / 0.1) ** 2)
    of_community = [to.place for _, to in arrivals if to.user in asked.community][-64:]
    hour, visits_here = (
        then.hour + (0 if asked.at else 1.5),
        sum(v.place == here for _, v in asked.crowd),
    )
    for place in asked.candidates:
        visits = [visit for _, visit in asked.crowd if visit.place == place]
        days_ago = np.array([asked.day - visit.start // DAY for visit in visits])
        around = sum(max(1 - apart(one.clock.hour // 3 * 3 + 1.5, hour) / 3, 0) for one in visits)
        off = (sum(visit.clock.off for visit in visits) + 1) / (len(visits) + 3.5)
        yield {
            "crowd_visits": len(visits),
            "crowd_people": len({visit.user for visit in visits}),
            "crowd_visits_recently": (days_ago <= 45).sum(),
            "crowd_visits_just_now": (days_ago <= 5).sum(),
            "crowd_days_since": min(days_ago, default=math.nan),
            "crowd_hour_fit": (around + 0.5) / (len(visits) / 8 + 0.5),
            "crowd_day_fit": off / (2 / 7) if then.off else (1 - off) / (5 / 7),
            "crowd_moves": moves[here, place],
            "crowd_move_share": moves[here, place] / (from_here + 2),
            "crowd_moves_back": moves[place, here],
            "crowd_moves_from_previous": moves[previous, place],
            "crowd_nearby": nearby[place],
            "crowd_visits_here": visits_here,
            "community_share": of_community.count(place) / 64,
        }


def friends(asked):
    def of(user):
        return {one for pair in FRIENDSHIPS if user in pair for one in pair} - {user}

    own = of(asked.user)
    jaccard = {friend: len(own & of(friend)) / len(own | of(friend)) for friend in own}
    for place in asked.candidates:
        visits = [one for _, one in asked.crowd if one.place == place and one.user in own]
        yield {
            "friend_score": sum(jaccard[visit.user] for visit in visits),
            "friend_visits": len(visits),
            "friend_days_since": min(
                (asked.day - v.start // DAY for v in visits), default=math.nan
            ),
        }
