"""Ends a command on Ctrl-C, SIGTERM or a closed terminal, with no traceback and no draft left."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")
_AGAIN_AFTER_S = 0.01


@contextmanager
def stopping_quietly() -> Iterator[None]:
    """Have each of those signals unwind the block, and exit with the status that a shell would."""
    received: list[int] = []

    def interrupt(number: int, frame: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def on_unraisable(ignored: Any) -> None:
        if not received:
            usual_hook(ignored)
        elif ignored.exc_type is KeyboardInterrupt:  # it struck a finaliser, and was lost
            threading.Timer(_AGAIN_AFTER_S, signal.raise_signal, received[:1]).start()

    usual = {number: signal.signal(number, interrupt) for number in _signals()}
    usual_hook, sys.unraisablehook = sys.unraisablehook, on_unraisable
    try:
        yield
    except BaseException as error:
        # Libraries turn an interrupt into errors of their own. A server ends well on a signal.
        if received and not (isinstance(error, SystemExit) and not error.code):
            sys.exit(128 + received[0])
        raise
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if not received:
            sys.unraisablehook = usual_hook


def _signals() -> list[int]:
    """Return the signals to catch. One that is ignored, as under nohup, stays so."""
    if threading.current_thread() is not threading.main_thread():
        return []
    numbers = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
    return [number for number in numbers if signal.getsignal(number) not in (signal.SIG_IGN, None)]
