"""The live page's web server. It has a thread of its own, so no browser can hold up the count."""

import asyncio
import hmac
import ipaddress
import logging
import os
import re
import socket
import threading
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Self

from aiohttp import web

from footfall.events.errors import InputError
from footfall.report.monitor import Monitor

MIN_TOKEN = 12

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    "script-src 'unsafe-inline'; connect-src 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_YEAR_S = 365 * 24 * 3600

_log = logging.getLogger(__name__)


class Endpoint(NamedTuple):
    host: str
    port: int
    token: str | None

    @classmethod
    def of(cls, serve: int | str, token: str | None) -> Self:
        """From `PORT` or `HOST:PORT`. Raises `InputError` for an open address with no token."""
        match = re.fullmatch(r"(?:\[?(.+?)\]?:)?([0-9]{1,5})", str(serve))
        if not match or int(match[2]) >= 1 << 16:
            raise InputError(f"--serve takes PORT or HOST:PORT, such as 8080, not {serve}.")
        host, token = match[1] or "127.0.0.1", token or os.environ.get("FOOTFALL_TOKEN") or None
        if (token or not _is_loopback(host)) and not re.fullmatch(
            rf"[A-Za-z0-9._~-]{{{MIN_TOKEN},}}", token or ""
        ):
            raise InputError(
                f"--serve {serve} needs a token of {MIN_TOKEN} or more letters and digits, in "
                "--token or FOOTFALL_TOKEN. Without one, the page is for this computer alone."
            )
        return cls(host, int(match[2]), token)


class Server:
    """Serves a monitor from entering to leaving."""

    def __init__(self, endpoint: Endpoint, monitor: Monitor) -> None:
        self._token, self._monitor = endpoint.token, monitor
        host, family = endpoint.host, socket.AF_INET6 if ":" in endpoint.host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, endpoint.port), family=family)
        except (OSError, UnicodeError) as error:
            raise InputError(
                f"--serve cannot listen on {host}, port {endpoint.port} ({error}). Choose another."
            ) from error
        port = self._socket.getsockname()[1]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        # A browser shares its cookies between all the ports of a host.
        self._cookie = f"footfall-{port}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="page", daemon=True)

    def __enter__(self) -> Self:
        app = web.Application(middlewares=[self._guard], client_max_size=1 << 14)
        app.router.add_get("/", self._page)
        app.router.add_get("/state", self._state)
        app.router.add_get("/history", self._history)
        app.router.add_post("/places", self._edit)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        _log.info("the live page is at %s%s", self.url, "?token=..." if self._token else "")
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket).start()

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        if self._token:
            given = request.query.get("token") or request.cookies.get(self._cookie, "")
            if not hmac.compare_digest(given.encode(errors="replace"), self._token.encode()):
                raise web.HTTPForbidden(text="Add ?token= and the token to this page's address.")
        elif not _is_loopback(re.sub(r":\d*$", "", request.host).strip("[]")):
            # Another site could reach us by pointing its own name at this computer.
            raise web.HTTPForbidden(text=f"Open this page as {self.url}, or start it with a token.")
        # No other site's page can send this type without asking first, and we never say yes.
        if request.method == "POST" and (
            request.content_type != "application/json" or not _is_own_page(request)
        ):
            raise web.HTTPForbidden(text="Only footfall's own page can change a line or a zone.")
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    async def _page(self, request: web.Request) -> web.Response:
        if not (self._token and "token" in request.query):
            return web.Response(body=self._monitor.page, content_type="text/html", charset="utf-8")
        # The token leaves the address bar, where it would be seen and shared.
        response = web.Response(status=303, headers={"Location": "./"})
        response.set_cookie(
            self._cookie, self._token, max_age=_YEAR_S, httponly=True, samesite="Lax"
        )
        return response

    async def _state(self, request: web.Request) -> web.Response:
        return web.json_response(self._monitor.state(request.query.get("have", "")))

    async def _history(self, _request: web.Request) -> web.Response:
        return web.json_response(self._monitor.history())

    async def _edit(self, request: web.Request) -> web.Response:
        try:
            change = await request.json()
            kind, name, points = change["kind"], change["name"], change["points"]
            self._monitor.edit(kind, name, points, new=bool(change.get("new")))
        except InputError as error:
            raise web.HTTPBadRequest(text=str(error).replace("--count-line", "The line")) from None
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
            raise web.HTTPBadRequest(text="Send a kind, a name and a list of points.") from None
        return web.json_response({})


def _is_own_page(request: web.Request) -> bool:
    """A proxy may change `Host`, so a browser's own word counts first."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    return request.headers.get("Origin", f"//{request.host}").partition("//")[2] == request.host


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
