"""An in-memory IMAP server on loopback, with a self-issued certificate."""

import asyncio
import os
import secrets
import ssl
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import trustme
from proxyprotocol.sock import SocketInfoLocal
from pymap.backend.dict import DictBackend
from pymap.imap import IMAPServer

from imapsort.demo.samples import USER_ADDRESS

HOST = "127.0.0.1"


class DemoServer(NamedTuple):
    port: int
    password: str
    ca_file: Path


@contextmanager
def run_demo_server(directory: Path) -> Iterator[DemoServer]:
    authority, ca_file, password = trustme.CA(), directory / "ca.pem", secrets.token_hex(12)
    authority.cert_pem.write_to_path(str(ca_file))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(HOST).configure_cert(context)
    os.environ.setdefault("FQDN", "localhost")  # Otherwise pymap queries DNS for this machine's name.
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(_start_listener(context, password))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield DemoServer(server.sockets[0].getsockname()[1], password, ca_file)
    finally:
        loop.call_soon_threadsafe(server.close)


async def _start_listener(context: ssl.SSLContext, password: str) -> asyncio.Server:
    """pymap's own entry point installs signal handlers, which neither a thread nor Windows allows."""
    unset_arguments = dict.fromkeys(("cert", "key", "passlib_cfg", "proxy_protocol", "debug", "demo_data"))
    arguments = Namespace(
        host=HOST, port=0, tls=True, demo_user=USER_ADDRESS, demo_password=password, **unset_arguments
    )
    backend, config = await DictBackend.init(arguments, ssl_context=context)
    config.apply_context()
    imap_server = IMAPServer(backend.login, config)
    return await asyncio.start_server(
        lambda reader, writer: imap_server(reader, writer, SocketInfoLocal(writer)), HOST, 0
    )
