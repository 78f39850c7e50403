"""Plays trips to a real Home Assistant. `home_assistant.py` runs this with that one's Python.

    python home_assistant_house.py CONFIG_FOLDER

Only the integrations in the configuration are set up, so nothing is discovered and no cloud is
called. Home Assistant's clock follows the fixes. For each fix, a line of JSON is printed.
"""

import asyncio
import json
import sys
import time
from pathlib import Path

import aiohttp
import time_machine
from homeassistant import bootstrap, config, config_entries, core, core_config, loader, setup
from homeassistant.const import __version__
from homeassistant.helpers import aiohttp_client

TRACKER, THERMOSTAT = "device_tracker.ann_phone", "climate.house"
SENSORS = ["sensor.ann_home_soon", "sensor.ann_next_place"]
COLD_C = 15


async def start(folder: str) -> core.HomeAssistant:
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    # The usual resolver would send multicast DNS queries to the local network.
    hass.data[aiohttp_client.DATA_RESOLVER] = aiohttp.ThreadedResolver()
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    await bootstrap.async_load_base_functionality(hass)
    await core_config.async_process_ha_core_config(hass, settings[core.DOMAIN])
    for domain in dict.fromkeys(key.split()[0] for key in settings):
        if not await setup.async_setup_component(hass, domain, settings):
            raise SystemExit(f"Home Assistant refused the configuration of {domain}.")
    await hass.async_start()
    await hass.async_block_till_done()
    return hass


async def play(folder: str, fixes: list[dict]) -> None:
    began_s = fixes[0]["time_s"] - 60
    clock = time_machine.travel(began_s).start()
    asyncio.get_running_loop().time = lambda: time.time() - began_s  # which its timers go by
    hass = await start(folder)
    for fix in fixes:
        cold = {"entity_id": THERMOSTAT, "temperature": COLD_C}
        await hass.services.async_call("climate", "set_temperature", cold, blocking=True)
        clock.move_to(fix["time_s"])
        hass.states.async_set(TRACKER, fix["state"], fix["attributes"])
        await asyncio.sleep(0.001)  # lets the sensors' polls fall due
        await hass.async_block_till_done(wait_background_tasks=True)
        chance, place = (hass.states.get(sensor).state for sensor in SENSORS)
        fired = hass.states.get(THERMOSTAT).attributes["temperature"] > COLD_C
        print(json.dumps({"chance": chance, "place": place, "fired": fired}))
    await hass.async_stop()


if __name__ == "__main__":
    print(f"Home Assistant {__version__}", file=sys.stderr)
    asyncio.run(play(sys.argv[1], json.loads(Path(sys.argv[1], "fixes.json").read_text())))
