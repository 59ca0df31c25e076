"""The status with which this process is ending, which Python does not tell an exit handler."""

import inspect
import sys
import threading
from typing import Any, NoReturn

_given: list[object] = []


class _WatchedExit(SystemExit):
    """Notes its code only if it ends the process, and not if the program catches it and goes on."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        frame = inspect.currentframe()
        # With no caller, it is the interpreter that reads the code. So nothing has caught this exit.
        if name == "code" and frame and frame.f_back is None:
            _given.append(value)
        return value


def watch() -> None:
    """Wraps `sys.exit`."""
    wrapped = sys.exit

    def watched_exit(status: Any = None, /) -> NoReturn:
        try:
            wrapped(status)
        except SystemExit as raised:
            if threading.current_thread() is not threading.main_thread():
                raise  # It ends only that thread, which would print a traceback for a subclass.
            raise _WatchedExit(*raised.args) from None

    sys.exit = watched_exit


def seen() -> int | None:
    """None if nothing but a normal end was seen."""
    if _given:
        code = _given[-1] or 0
        return code % 256 if isinstance(code, int) else 1  # Anything else is printed, and the status is 1.
    has_crashed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    return 1 if has_crashed else None
