"""Runs an app on Uvicorn."""

import gc
import ipaddress
import logging
import socket
import sys
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from wherenext.errors import InputError

_SHUTDOWN_TIMEOUT_S = 30
#: How long an answer waits for Python's lock, each time, while another thread works.
_SWITCH_S = 0.0002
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
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Change `host=` or `port=`."
        ) from error
