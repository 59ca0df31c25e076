"""Ends a program whose `clusterbook run` was killed outright, and so could pass nothing on.

It runs as a script of its own: guard.py PROCESS_GROUP FOLDER. `run` holds the other end of its input,
and writes a byte when the program has ended.
"""

import os
import signal
import sys
from contextlib import suppress

if __name__ == "__main__" and not sys.stdin.buffer.read(1):
    with suppress(ProcessLookupError):
        os.killpg(int(sys.argv[1]), signal.SIGKILL)
    from shutil import rmtree

    rmtree(sys.argv[2], ignore_errors=True)
