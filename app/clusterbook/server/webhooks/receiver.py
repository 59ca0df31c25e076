"""Posts signed events to one webhook's URL, as the Standard Webhooks specification says."""

import asyncio
import base64
import hmac
import json
import logging
import time
from contextlib import suppress
from functools import cache

import anyio
import httpx

from clusterbook import __version__
from clusterbook.api_types.webhooks import DeliveryInfo, Event
from clusterbook.client.transport import authorities, proxy_for
from clusterbook.errors import ClusterbookError
from clusterbook.server.webhooks.targets import addresses_of
from clusterbook.store.clock import now
from clusterbook.store.tables.webhooks import Webhook
from clusterbook.store.webhooks import SECRET_PREFIX

_SECONDS = 15
_SECONDS_TO_CONNECT = 5
_SECONDS_TO_DRAIN = 1
_MOST_ANSWER_BYTES = 64 * 1024
_authorities = cache(authorities)

logging.getLogger("httpx").setLevel(logging.WARNING)  # Below this it logs every URL.


class Receiver:
    """Keeps its connection open from one event to the next."""

    def __init__(self, webhook: Webhook) -> None:
        self._url = httpx.URL(webhook.url)
        self._key = base64.b64decode(webhook.secret.removeprefix(SECRET_PREFIX))
        self._client: httpx.AsyncClient | None = None
        self._hosts: list[str] = []  # What is left to dial, in order.
        self._extensions: dict[str, str] = {}

    async def send(self, event_id: str, event: Event) -> DeliveryInfo:
        body = json.dumps(event, separators=(",", ":")).encode()
        succeeded = False
        try:
            async with asyncio.timeout(_SECONDS):
                status = await self._post(body, self._headers(event_id, body))
            succeeded = httpx.codes.is_success(status)
            result = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
            if httpx.codes.is_redirect(status):
                result += ", and redirects are not followed"
        except (TimeoutError, httpx.TimeoutException):
            result = "No answer in time"
        except httpx.HTTPError as error:
            result = _reason(error)
        except ClusterbookError as error:
            result = str(error)
        return {"time": now(), "succeeded": succeeded, "result": result}

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    def _headers(self, event_id: str, body: bytes) -> dict[str, str]:
        sent_at = str(int(time.time()))
        signature = hmac.digest(self._key, f"{event_id}.{sent_at}.".encode() + body, "sha256")
        return {
            "Host": self._url.netloc.decode(),
            "User-Agent": f"Clusterbook/{__version__}",
            "Content-Type": "application/json",
            "webhook-id": event_id,
            "webhook-timestamp": sent_at,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }

    async def _post(self, body: bytes, headers: dict[str, str]) -> int:
        if self._client is None:
            # With a limiter of its own, a name server that hangs holds none of the threads that routes use.
            self._client = await anyio.to_thread.run_sync(
                self._prepare, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
            )
        while True:
            request = self._client.stream(
                "POST",
                self._url.copy_with(host=self._hosts[0]),
                content=body,
                headers=headers,
                extensions=self._extensions,
            )
            try:
                async with request as response:
                    await _drain(response)
                    return response.status_code
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if len(self._hosts) == 1:
                    raise
                del self._hosts[0]

    def _prepare(self) -> httpx.AsyncClient:
        """Dials the very addresses that were checked, since a name could resolve to another next time."""
        addresses, proxy = addresses_of(self._url), proxy_for(self._url)
        if proxy:
            self._hosts = [self._url.host]
        elif addresses:
            self._hosts, self._extensions = addresses, {"sni_hostname": self._url.raw_host.decode()}
        else:
            raise ClusterbookError("The host's name does not resolve")
        verify = _authorities() if self._url.scheme == "https" else False
        timeout = httpx.Timeout(None, connect=_SECONDS_TO_CONNECT)
        try:
            return httpx.AsyncClient(verify=verify, proxy=proxy, timeout=timeout, trust_env=False)
        except (ImportError, ValueError, httpx.InvalidURL):
            raise ClusterbookError(
                f"Cannot use the proxy in the server's {self._url.scheme}_proxy or all_proxy"
            ) from None


async def _drain(response: httpx.Response) -> None:
    """Only the status counts, but reading the answer to its end lets the connection be used again."""
    with suppress(TimeoutError, httpx.HTTPError):
        async with asyncio.timeout(_SECONDS_TO_DRAIN):
            async for _ in response.aiter_raw():
                if response.num_bytes_downloaded > _MOST_ANSWER_BYTES:
                    break


def _reason(error: httpx.HTTPError) -> str:
    """In our own words, since the error's may quote the URL."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "Its TLS certificate is not trusted, or is for another name"
    if isinstance(error, httpx.ProxyError):
        return "The proxy refused"
    return "Cannot connect" if isinstance(error, httpx.ConnectError) else "The connection broke"
