"""Follows, among a person's devices, the one that is being carried.

Only moving shows that a device is carried: how often it reports shows nothing. So one device
leads, and keeps the lead through any silence, until another one sets off from where the person
is, or has been moving more.
"""

import math
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Flags
from wherenext.compiled import inner, kernel
from wherenext.localtime import DAY_S
from wherenext.places.cleaning import (
    NO_FIXES,
    Fix,
    Received,
    Trace,
    are_near,
    east_m_per_degree,
    fix_at,
    way_m,
)

#: A device has moved once two fixes, this far apart in time, lie this far from where it lay.
MOVE_S, MOVE_M = 60.0, 300.0
#: Devices this close are with each other.
TOGETHER_M = 500.0
#: A device is under way for this long after a move. Its moves count once in that time.
UNDER_WAY_S = 15 * 60.0
#: A move counts for less by a factor of e after this long.
MEMORY_S = 3 * DAY_S
#: Beyond this many devices, the one that has been silent longest is forgotten.
MOST_DEVICES = 8
NOT_CARRIED = "fixes from a device that was not being carried"

#: `last_s`, `lat` and `lon` are a device's latest fix. It lay at `rest_lat`, `rest_lon` until
#: `rested_s`, and has been elsewhere since `away_s`. `moves` is their fading count as of
#: `counted_s`. At `met_s` it was last with the leader.
DEVICE = np.dtype(
    [
        (name, float)
        for name in (
            *("code", "leads", "first_s", "last_s", "lat", "lon", "rest_lat", "rest_lon"),
            *("east_m_per_degree", "rested_s", "away_s", "moved_s", "moves", "counted_s", "met_s"),
        )
    ]
)
Devices = np.recarray[tuple[int], np.dtype[np.record]]
NO_DEVICES: Devices = np.recarray(0, DEVICE)


class Carried(NamedTuple):
    """Which fixes show where the person was.

    Until something moves, the lead is a guess. If it proves wrong, `corrected_at` is the row
    that shows it, and `missed` is where the carried device had been until then.
    """

    devices: Devices
    rows: Flags
    corrected_at: int = 0
    missed: Trace = NO_FIXES


def carried(fixes: Received, devices: Devices) -> Carried:
    """Go through fixes that are later than any which these devices have given."""
    slots = np.zeros(MOST_DEVICES, DEVICE).view(np.recarray)
    slots[: len(devices)] = devices
    rows, missed = np.zeros(len(fixes.time_s), np.bool_), Trace(*np.zeros((3, 3)))
    count, corrected_at = _choose(fixes, slots, len(devices), rows, missed)
    devices = slots[:count].view(np.recarray)
    if corrected_at < 0:
        return Carried(devices, rows)
    distinct = np.unique(missed.time_s, return_index=True)[1]
    return Carried(devices, rows, corrected_at, missed.take(distinct))


def lay_idle(devices: Devices, known: Devices) -> bool:
    """Tell whether some devices never moved, and none is unnamed or the leader of those known."""
    trusted = [0, *known.code[known.leads > 0]]
    return not devices.moves.any() and not np.isin(devices.code, trusted).any()


@kernel
def _choose(
    fixes: Received, devices: Devices, count: int, rows: Flags, missed: Trace
) -> tuple[int, int]:
    trace, codes = Trace(fixes.time_s, fixes.lat, fixes.lon), fixes.device
    leading, corrected_at = 0, -1
    for slot in range(count):
        if devices[slot].leads:
            leading = slot
    for row in range(len(rows)):
        fix, slot = fix_at(trace, row), leading
        if count == 0 or devices[slot].code != codes[row]:
            slot = _slot_of(codes[row], fix, devices, count, leading)
            count = max(count, slot + 1)
        device, leader = devices[slot], devices[leading]
        is_news = fix.time_s > leader.last_s
        is_sharp = not fixes.is_vague[row]
        if is_sharp and _has_moved(device, fix):
            if slot != leading and _corrects_a_guess(device, leader, devices, count):
                _write_past(device, missed)
                leading, corrected_at, is_news = slot, row, True
            _count_move(device, fix)
        device.last_s, device.lat, device.lon = fix
        if is_sharp and slot != leading and _takes_over(device, leader):
            leading = slot
        rows[row] = is_news and slot == leading
    for slot in range(count):
        devices[slot].leads = slot == leading
    return count, corrected_at


@inner
def _slot_of(code: int, fix: Fix, devices: Devices, count: int, leading: int) -> int:
    """Find a device, or enter it as one that has only just been switched on."""
    stalest = 1 if leading == 0 else 0
    for slot in range(count):
        if devices[slot].code == code:
            return slot
        if slot != leading and devices[slot].last_s < devices[stalest].last_s:
            stalest = slot
    slot = count if count < MOST_DEVICES else stalest
    new = devices[slot]
    new.code, new.moves = code, 0.0
    new.first_s = fix.time_s
    _lay_down(new, fix)
    new.last_s = new.moved_s = new.counted_s = new.met_s = -math.inf
    return slot


@inner
def _has_moved(device: np.record, fix: Fix) -> bool:
    north_m, east_m = way_m(
        Fix(0.0, device.rest_lat, device.rest_lon), fix, device.east_m_per_degree
    )
    if north_m * north_m + east_m * east_m <= MOVE_M * MOVE_M:
        device.rested_s, device.away_s = fix.time_s, math.inf
        return False
    device.away_s = min(device.away_s, fix.time_s)
    return bool(fix.time_s - device.away_s >= MOVE_S)


@inner
def _count_move(device: np.record, fix: Fix) -> None:
    if fix.time_s - device.counted_s >= UNDER_WAY_S:
        device.moves, device.counted_s = _moves_at(device, fix.time_s) + 1, fix.time_s
    device.moved_s = fix.time_s
    _lay_down(device, fix)


@inner
def _lay_down(device: np.record, fix: Fix) -> None:
    device.rested_s, device.rest_lat, device.rest_lon = fix
    device.east_m_per_degree, device.away_s = east_m_per_degree(fix), math.inf


@inner
def _moves_at(device: np.record, time_s: float) -> float:
    return float(device.moves * math.exp((device.counted_s - time_s) / MEMORY_S))


@inner
def _corrects_a_guess(device: np.record, leader: np.record, devices: Devices, count: int) -> bool:
    """Tell whether a device is the first ever to move, and was there beside the leader."""
    for slot in range(count):
        if devices[slot].moves:
            return False
    return bool(device.first_s <= min(leader.last_s, leader.first_s + DAY_S))


@inner
def _write_past(device: np.record, past: Trace) -> None:
    """Write where a device was first, where it last lay, and where it has just been."""
    past.time_s[0], past.lat[0], past.lon[0] = device.first_s, device.rest_lat, device.rest_lon
    past.time_s[1], past.lat[1], past.lon[1] = device.rested_s, device.rest_lat, device.rest_lon
    past.time_s[2], past.lat[2], past.lon[2] = device.last_s, device.lat, device.lon


@inner
def _takes_over(device: np.record, leader: np.record) -> bool:
    """Tell whether a device that has just given a fix is likelier to be carried than the leader."""
    now_s = device.last_s
    here, there = Fix(now_s, device.lat, device.lon), Fix(leader.last_s, leader.lat, leader.lon)
    together = are_near(here, there, TOGETHER_M)
    if together:
        device.met_s = now_s
    if now_s - leader.moved_s < UNDER_WAY_S:
        return False
    has_just_moved = device.moved_s == now_s
    if device.first_s > leader.last_s:  # it may have replaced the leader
        renamed = device.code == 0 or leader.code == 0
        if together or has_just_moved or renamed or device.first_s - leader.last_s > DAY_S:
            return True
    if has_just_moved and device.met_s >= leader.moved_s:
        return True
    moves_more = _moves_at(device, now_s) > _moves_at(leader, now_s)
    return bool(moves_more and (together or device.moved_s > leader.moved_s))
