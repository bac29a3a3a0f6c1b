"""Runs in the server's own environment: Label Studio on loopback, cut off from every other host.

Usage: serve.py PORT ADDRESS_FILE. It writes its address there once it listens, and ends when stdin closes.
"""

import os
import socket
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

LOOPBACK = "127.0.0.1"
# The pages name outside hosts for pictures and videos, and have no setting for that.
_OWN_CONTENT_ONLY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"
_PLACE_OF_HOST = {"socket.getaddrinfo": 0, "socket.gethostbyname": 0, "socket.connect": 1, "socket.sendto": 1}


def refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook. Label Studio fetches tips from GitHub, with no switch to stop it."""
    if event in _PLACE_OF_HOST:
        address = arguments[_PLACE_OF_HOST[event]]
        if (host := address[0] if isinstance(address, tuple) else address) not in (LOOPBACK, "localhost"):
            raise PermissionError(f"This server calls no other host, such as {host}.")


def with_content_policy(application: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(environ: dict[str, Any], start_response: Callable[..., Any]) -> Any:
        def start(status: str, headers: list[tuple[str, str]], *more: Any) -> Any:
            return start_response(status, [*headers, ("Content-Security-Policy", _OWN_CONTENT_ONLY)], *more)

        return application(environ, start)

    return guarded


def _end_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def main(port: int, address_file: Path) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.addaudithook(refuse_other_hosts)

    from django.conf import settings
    from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
    from django.core.wsgi import get_wsgi_application
    from label_studio import server

    sys.argv = ["label-studio", "init", "--quiet", "--enable-legacy-api-token"]
    server.main()  # migrates the database, and makes the user that the environment names
    # So that a reviewer's submission waits for a push, and does not fail on a locked database.
    options = {"timeout": 60, "transaction_mode": "IMMEDIATE", "init_command": "PRAGMA journal_mode=wal"}
    settings.DATABASES["default"]["OPTIONS"].update(options)

    try:
        listener = ThreadedWSGIServer((LOOPBACK, port), WSGIRequestHandler)
    except OSError:
        listener = ThreadedWSGIServer((LOOPBACK, 0), WSGIRequestHandler)
    # Headers and body are sent apart, and each reply would wait 40 ms for an acknowledgement.
    listener.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.set_app(with_content_policy(get_wsgi_application()))
    address_file.write_text(f"http://{LOOPBACK}:{listener.server_port}\n")
    listener.serve_forever()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
