"""Request bodies. A route sees only a whole one, and all of them together hold a bounded amount of memory.

A body is collected first, in a temporary file once it is large, so a slow or stalled client costs no memory.
Then a large one waits its turn to be read back.
"""

import asyncio
import errno
import logging
from contextlib import suppress
from tempfile import SpooledTemporaryFile

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from clusterbook.errors import ClusterbookError, StorageFull, TooLarge, Unavailable
from clusterbook.server import headers
from clusterbook.server.allowances import Allowance, Allowances
from clusterbook.server.limits import CLIENT_MAY_STALL, MIB
from clusterbook.server.pages.shared.posts import MAX_FORM_BYTES
from clusterbook.server.paths import is_page
from clusterbook.wire.limits import check_size

log = logging.getLogger(__name__)

_SMALL = 64 * 1024
# A client that sends less than this in CLIENT_MAY_STALL seconds has stalled, though it may still trickle.
_LEAST_PROGRESS = 4096
_LONGEST_WAIT_FOR_A_TURN = 60
_LONGEST_DISCARD = 2
_LONGEST_PAUSE_IN_DISCARD = 0.25
_BUSY = "The server is receiving too many large requests at once. Try again shortly."


class Stalled(ClusterbookError):
    status = 408


class Body:
    """Stands between one request and the engine. Nothing is read until the route asks."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, allowances: Allowances) -> None:
        self._scope, self._receive, self._send, self._allowances = scope, receive, send, allowances
        self._file = SpooledTemporaryFile(_SMALL)  # noqa: SIM115
        self._headers = headers.by_name(scope)
        self._announced = int(self._headers.get(b"content-length", 0))
        self._has_body = self._announced > 0 or b"transfer-encoding" in self._headers
        self._size = 0
        self._is_whole = self._is_handed_over = False
        self._turn_in: Allowance | None = None
        self._failure: Exception | None = None

    async def receive(self) -> Message:
        if not self._is_whole and not self._failure:
            await self._collect()
        if self._failure:  # Each time, since an error page may ask for the form again.
            raise self._failure
        if self._is_handed_over:
            self._end_turn()  # The route is only waiting now, perhaps for minutes.
            return await self._receive()  # All that can follow is the client's leaving.
        piece = self._file.read(MIB)
        self._is_handed_over = self._file.tell() == self._size
        return {"type": "http.request", "body": piece, "more_body": not self._is_handed_over}

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start" and self._has_body and not self._is_whole:
            self._failure = self._failure or ClientDisconnect()  # From here on, nobody may read it.
            has_stalled = isinstance(self._failure, Stalled)
            if has_stalled:
                message = {**message, "headers": [*message["headers"], (b"connection", b"close")]}
            if has_stalled or not await self._discard_the_rest():
                # Granian leaves the connection open if the answer overtakes the cancelling of a `receive`.
                await asyncio.sleep(0.1)
        if self._turn_in and len(message.get("body", b"")) > _SMALL:
            await self._send_as_it_is_read(message)
        else:
            await self._send(message)

    def turn_away(self) -> None:
        self._failure = Unavailable(_BUSY)
        self._allow(0)

    def close(self) -> None:
        self._end_turn()
        with suppress(OSError):  # On a full disk, the last of the buffer cannot be written.
            self._file.close()

    def _end_turn(self) -> None:
        if self._turn_in:
            self._turn_in.end_turn(self._size)
            self._turn_in = None

    async def _collect(self) -> None:
        allowance = self._allowances.known if self._scope["state"]["caller"] else self._allowances.unknown
        try:
            async with asyncio.timeout(CLIENT_MAY_STALL) as self._deadline:
                await self._read_to_the_end(allowance)
                if self._size > _SMALL and not self._failure:
                    self._allow(_LONGEST_WAIT_FOR_A_TURN)
                    await allowance.take_turn()
                    self._turn_in = allowance
        except TimeoutError:
            stalled = Stalled(f"The request's body stopped arriving for {CLIENT_MAY_STALL} s. Send it again.")
            self._failure = self._failure or (Unavailable(_BUSY) if self._is_whole else stalled)
        except OSError as error:
            self._failure = _spooling_failed(error)
        except (TooLarge, ClientDisconnect) as error:
            self._failure = error
        finally:
            allowance.release(self)
        if self._failure:
            self.close()

    async def _read_to_the_end(self, allowance: Allowance) -> None:
        self._check_size(self._announced)
        size_at_last_progress = 0
        while not self._is_whole and not self._failure:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            piece = message.get("body", b"")
            self._size += len(piece)
            self._check_size(self._size)
            if self._size - size_at_last_progress >= _LEAST_PROGRESS:
                size_at_last_progress = self._size
                self._allow(CLIENT_MAY_STALL)
            self._file.write(piece)
            allowance.add(self, len(piece))
            self._is_whole = not message.get("more_body")
        if self._is_whole and self._size < self._announced:  # No engine should let this happen.
            raise ClientDisconnect
        self._file.seek(0)

    def _check_size(self, size: int) -> None:
        if not is_page(self._scope):
            check_size(size)
        elif size > MAX_FORM_BYTES:
            raise TooLarge(f"The form is larger than {MAX_FORM_BYTES // MIB} MiB. A file may have 16 MiB.")

    def _allow(self, seconds: float) -> None:
        if not self._deadline.expired():
            self._deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    async def _discard_the_rest(self) -> bool:
        """Lets a refused client end its upload, since many report only a broken pipe. False if it did not."""
        if b"expect" in self._headers and not self._size:  # It has not been asked to send its body.
            return True
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_DISCARD):
                while (await asyncio.wait_for(self._receive(), _LONGEST_PAUSE_IN_DISCARD)).get("more_body"):
                    pass
            return True
        return False

    async def _send_as_it_is_read(self, message: Message) -> None:
        """A page hands a large form back. Sent at once, it would sit in memory after its turn had ended."""
        answer = message["body"]
        for start in range(0, len(answer), _SMALL):
            try:
                async with asyncio.timeout(CLIENT_MAY_STALL):
                    await self._send({**message, "body": answer[start : start + _SMALL], "more_body": True})
            except TimeoutError:
                raise ClientDisconnect from None
        await self._send({**message, "body": b""})


def _spooling_failed(error: OSError) -> Unavailable:
    log.error("Cannot keep a request's body in the temporary folder: %s", error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return StorageFull("The server's temporary disk is full, so nothing was saved. Free some space.")
    return Unavailable("The server cannot take a large request now, and its log has the cause.")
