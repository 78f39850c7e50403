"""Runs an app on Uvicorn."""

import asyncio
import gc
import ipaddress
import logging
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from wherenext.errors import InputError

_SHUTDOWN_TIMEOUT_S = 30
#: How long an answer waits for Python's lock, each time, while another thread works.
_SWITCH_S = 0.0002
_WORKERS_NICENESS = 7
_log = logging.getLogger(__name__)


def run(app: ASGIApp, host: str, port: int) -> None:
    """Serve until interrupted. There is no access log, because URLs name people."""
    config = uvicorn.Config(
        app,
        access_log=False,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
    )
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        address, port, *_ = listener.getsockname()
        if not ipaddress.ip_address(address).is_loopback:
            _log.warning(
                "Other machines can connect, over plain HTTP. Put an HTTPS proxy in front."
            )
        _log.info("Serving on http://%s:%d", f"[{address}]" if ":" in address else address, port)
        gc.freeze()  # or every full collection would walk the whole model
        sys.setswitchinterval(_SWITCH_S)
        _Server(config).run([listener])


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        workers = ThreadPoolExecutor(initializer=_put_answers_first)
        asyncio.get_running_loop().set_default_executor(workers)
        await super().startup(sockets)


def _put_answers_first() -> None:
    """Lower the priority of every thread but the event loop's, Polars' too. Only Linux can."""
    with suppress(OSError):
        threads = {int(task.name) for task in Path("/proc/self/task").iterdir()}
        niceness = os.getpriority(os.PRIO_PROCESS, os.getpid()) + _WORKERS_NICENESS
        for thread in threads - {os.getpid()}:
            os.setpriority(os.PRIO_PROCESS, thread, niceness)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Change `host=` or `port=`."
        ) from error
