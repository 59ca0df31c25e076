"""Thousands of requests at once, each on a connection of its own, from a client that does almost nothing."""

import asyncio
import json
import resource
from collections.abc import Iterable


class _Listener(asyncio.Protocol):
    """Keeps the status and throws the rest away, so that the time is the server's and not this client's."""

    def __init__(self) -> None:
        self.status, self.length = 0, 0
        self.ended = asyncio.get_running_loop().create_future()

    def data_received(self, data: bytes) -> None:
        self.status = self.status or int(data[len("HTTP/1.1 ") :][:3])
        self.length += len(data)

    def connection_lost(self, _: Exception | None) -> None:
        self.ended.set_result(self)


def allow_many_connections() -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def request(method: str, path: str, headers: dict[str, str], body: object = None, last: bool = True) -> bytes:
    content = b"" if body is None else json.dumps(body).encode()
    fields = {"Host": "x", "Content-Length": len(content), "Connection": "close" if last else "keep-alive"}
    head = "".join(f"{name}: {value}\r\n" for name, value in (fields | headers).items())
    return f"{method} {path} HTTP/1.1\r\n{head}\r\n".encode() + content


async def send(port: int, requests: Iterable[bytes], pause: float = 0) -> list["asyncio.Future[_Listener]"]:
    """Returns once all are sent. With a `pause` after each, they come at a steady pace."""
    endings = []
    for data in requests:
        transport, listener = await asyncio.get_running_loop().create_connection(_Listener, "127.0.0.1", port)
        transport.write(data)
        endings.append(listener.ended)
        if pause:
            await asyncio.sleep(pause)
    return endings


async def answered(endings: list["asyncio.Future[_Listener]"], at_least_bytes: int = 0) -> None:
    outcomes = {(done.status, done.length >= at_least_bytes) for done in await asyncio.gather(*endings)}
    assert outcomes == {(200, True)}, outcomes
