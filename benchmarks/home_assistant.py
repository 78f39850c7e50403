"""Runs the configuration in docs/home.md in a real Home Assistant, against the service on loopback.

    python benchmarks/home_assistant.py PYTHON

PYTHON is that of an environment with homeassistant, time-machine, jsonpath-python and xmltodict.
The service starts empty and is posted a commuter's weeks. Then Home Assistant's tracker reports a
day on which they drive home, and one on which they drive away at the same hour.
"""

import argparse
import json
import re
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from serving import post_fixes, serving, wait_for_refits

import wherenext as wn

GUIDE = Path(__file__).parents[1] / "docs" / "home.md"
FIRST_MONDAY, WEEKS = datetime(2025, 1, 6, tzinfo=UTC), 4
HOME, WORK, SHOP = np.array([(52.52, 13.40), (52.40, 13.06), (52.55, 13.45)])
FAR_AWAY = WORK + 3 * (WORK - HOME)
DRIVE_H, LEAVING_H, NOISE_DEGREES = 0.75, 16.5, 0.0001

#: What the guide takes for granted: a thermostat.
HOUSE = """
homeassistant: {latitude: 52.52, longitude: 13.40, time_zone: Europe/Berlin, unit_system: metric}
input_boolean: {gas: {}}
climate:
  - {platform: generic_thermostat, name: House, heater: input_boolean.gas, target_sensor: sensor.t}
"""


def day(number: int, hours: list[float], spots: list[np.ndarray], dice) -> pl.DataFrame:
    """Return fixes between spots reached at these hours: each minute on the road, or each ten."""
    minutes = np.arange(0, 60 * hours[-1])
    lat, lon = (np.interp(minutes / 60, hours, degrees) for degrees in np.transpose(spots))
    is_moving = np.gradient(lat) != 0
    times = [FIRST_MONDAY + timedelta(days=number, minutes=minute) for minute in minutes.tolist()]
    at_home = np.hypot(lat - HOME[0], lon - HOME[1]) < 0.001
    lat, lon = dice.normal([lat, lon], NOISE_DEGREES)
    fixes = pl.DataFrame({"time": times, "lat": lat, "lon": lon, "at_home": at_home})
    return fixes.filter(is_moving | (minutes % 10 == 0))


def usual_day(number: int, dice) -> pl.DataFrame:
    if number % 7 < 5:
        out, back, drive_h, spot = dice.normal(7, 0.2), dice.normal(LEAVING_H, 0.5), DRIVE_H, WORK
    else:
        out, back, drive_h, spot = dice.normal(10, 0.2), dice.normal(12, 0.3), 0.2, SHOP
    hours = [0, out, out + drive_h, back, back + drive_h, 24]
    return day(number, hours, [HOME, HOME, spot, spot, HOME, HOME], dice)


def trial(python: str, folder: Path, goal: np.ndarray, drive_h: float) -> pl.DataFrame:
    """Return what Home Assistant showed and did at each fix of a Monday that ends at a goal."""
    dice, model = np.random.default_rng(0), folder / "home.wherenext"
    with serving(model, "--create") as (_, client):
        with wn.editing(model) as predictor:
            token = predictor.tokens.issue("ann")
        for number in range(7 * WEEKS):
            post_fixes(
                client, usual_day(number, dice).select("time", "lat", "lon", user=pl.lit("ann"))
            )
        wait_for_refits(client)

        hours = [0, 7, 7 + DRIVE_H, LEAVING_H, LEAVING_H + drive_h]
        fixes = day(7 * WEEKS, hours, [HOME, HOME, WORK, WORK, goal], dice)
        states = [
            {
                "time_s": time.timestamp(),
                "state": "home" if at_home else "not_home",
                "attributes": {"latitude": lat, "longitude": lon, "gps_accuracy": 15},
            }
            for time, lat, lon, at_home in fixes.iter_rows()
        ]
        (guided,) = re.findall(r"```yaml\n(.*?)```", GUIDE.read_text(), re.DOTALL)
        guided = guided.replace("127.0.0.1:8000", client.base_url.netloc.decode())
        (folder / "configuration.yaml").write_text(HOUSE + guided)
        (folder / "secrets.yaml").write_text(f"wherenext_ann: Bearer {token}\n")
        (folder / "fixes.json").write_text(json.dumps(states))
        house = Path(__file__).with_name("home_assistant_house.py")
        shown = subprocess.check_output([python, "-I", house, folder], timeout=600)
        last_fix = client.get("/status", params={"user": "ann"}).json()["last_fix"]
    if abs(datetime.fromisoformat(last_fix) - fixes["time"][-1]) > timedelta(seconds=5):
        raise SystemExit("The tracker's fixes did not reach the service.")
    return fixes.hstack(pl.read_ndjson(shown))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="The Python that has Home Assistant.")
    python, fired = parser.parse_args().python, {}
    left = FIRST_MONDAY + timedelta(weeks=WEEKS, hours=LEAVING_H)
    for name, goal, drive_h in (("home", HOME, DRIVE_H), ("away", FAR_AWAY, 3 * DRIVE_H)):
        with tempfile.TemporaryDirectory() as folder:
            shown = trial(python, Path(folder), goal, drive_h)
        shown = shown.with_columns(minute=(pl.col("time") - left).dt.total_minutes())
        fired[name] = shown.filter("fired")["minute"].to_list()
        print(f"Driving {name}: fired at {fired[name]}, in minutes after leaving work")
        some = shown.filter(pl.col("minute") >= -20, pl.col("minute") % 10 == 0)
        print(
            "  "
            + ", ".join(f"{m}: {c}% {p}" for m, c, p in some["minute", "chance", "place"].rows())
        )
    if fired["away"] or not fired["home"] or min(fired["home"]) < 0:
        raise SystemExit("The automation must fire on the way home, and at no other time.")


if __name__ == "__main__":
    main()
