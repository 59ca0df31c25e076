"""Sets up a process that answers requests."""

import gc
import sys

from starlette.types import ASGIApp

from clusterbook.server.app import create_app
from clusterbook.server.settings import Settings
from clusterbook.server.stopping import stop_with_parent


def application() -> ASGIApp:
    stop_with_parent()
    settings = Settings()
    app = create_app(settings.open_database(), settings)
    # Beside a save, a boot fetch waits this long each time that it takes the interpreter's lock back.
    sys.setswitchinterval(0.0005)
    # Otherwise each large input makes the collector run hundreds of times, and walk every imported module.
    gc.freeze()
    # The second number lets a crowd of waiting requests come and go without being walked a second time.
    gc.set_threshold(20_000, 100)
    return app
