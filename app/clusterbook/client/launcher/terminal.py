"""Job control for a program in a process group of its own: reading the terminal, Ctrl-Z and `fg`."""

import os
import signal
from contextlib import suppress
from pathlib import Path


def follow_stop(program: int, number: int) -> None:
    """For when the program has been stopped by that signal."""
    if number == signal.SIGSTOP:  # By a debugger or a scheduler, which will continue it too.
        return
    wants_terminal = number in (signal.SIGTTIN, signal.SIGTTOU)
    if wants_terminal and _hand_over(os.getpgrp(), program):
        os.killpg(program, signal.SIGCONT)
    else:
        take_back(program)
        os.kill(os.getpid(), signal.SIGSTOP)  # So that the shell sees its job stop.


def take_back(program: int) -> None:
    _hand_over(program, os.getpgrp())


def _hand_over(holder: int, group: int) -> bool:
    """Gives the terminal to `group`, if there is one and `holder` has it."""
    # Unless this is blocked, a process in the background is stopped for trying.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    try:
        with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
            if os.tcgetpgrp(terminal.fileno()) == holder:
                os.tcsetpgrp(terminal.fileno(), group)
                return True
        return False
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
