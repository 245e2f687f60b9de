"""A loopback proxy in front of a real IMAP server, which records traffic and injects faults.

with Proxy(dovecot) as proxy:
    proxy.on_command = lambda command: Fault.DISCONNECT_AFTER if command.startswith("UID COPY") else None
    account = mailbox.build_account(port=proxy.port)
"""

import asyncio
import collections
import contextlib
import enum
import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Self

from tests.support.event_loop import BackgroundLoop
from tests.support.server import Server

_LITERAL = re.compile(rb"\{(\d+)(\+?)\}\r\n")
_MAX_LINE_BYTES = 64 * 1024 * 1024


class Fault(enum.Enum):
    DISCONNECT_BEFORE = "disconnect before the server receives the command"
    DISCONNECT_AFTER = "disconnect after the server executes the command, before its response"
    STALL = "keep the connection open, and drop all further traffic"


@dataclass(frozen=True)
class StubResponse:
    """A response that the proxy sends instead of forwarding the command: StubResponse("NO [OVERQUOTA] Full")."""

    completion: str
    untagged: tuple[str, ...] = ()


class Proxy:
    """`on_command`, `rewrite` and `round_trip` (in seconds) may be changed at any time.

    `on_command` gets each command's first line without its tag, such as 'UID MOVE 3 "Junk"' or "DONE", and returns None
    to forward it. It may block, or use a Mailbox. `rewrite` gets each server line with its CRLF, but no literals.
    An exception in either is raised again when the proxy closes.
    """

    def __init__(
        self,
        server: Server,
        on_command: Callable[[str], Fault | StubResponse | None] | None = None,
        rewrite: Callable[[bytes], bytes] | None = None,
        round_trip: float = 0,
    ) -> None:
        self.server = server
        self.on_command = on_command
        self.rewrite = rewrite
        self.rewrite_command: Callable[[bytes], bytes] | None = None
        self.round_trip = round_trip
        self.commands: list[str] = []
        self.bytes_from_client = 0
        self.bytes_from_server = 0
        self.total_connections = 0
        self.peak_connections = 0
        self._sessions: set[_Session] = set()
        self._errors: list[Exception] = []

    def __enter__(self) -> Self:
        self._loop = BackgroundLoop()
        self._listener = self._loop.run(
            asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self.server.server_context, limit=_MAX_LINE_BYTES)
        )
        self.port: int = self._listener.sockets[0].getsockname()[1]
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.run(self._shut_down())
        self._loop.close()
        if self._errors:
            raise self._errors[0]

    @property
    def open_connections(self) -> int:
        return len(self._sessions)

    def reset_counts(self) -> None:
        self.commands.clear()
        self.bytes_from_client = self.bytes_from_server = 0

    def inject(self, line: str) -> None:
        """Send a line, such as "* BYE Going down", on every open connection."""
        self._apply_to_sessions(lambda session: session.to_client.send(f"{line}\r\n".encode()))

    def disconnect(self) -> None:
        """Close every open connection. New ones are served as usual."""
        self._apply_to_sessions(_Session.close)

    def stall(self) -> None:
        """Drop all further traffic on every open connection. New ones are served as usual."""
        self._apply_to_sessions(_Session.stall)

    def _apply_to_sessions(self, action: Callable[[_Session], None]) -> None:
        async def apply() -> None:
            for session in self._sessions:
                action(session)

        self._loop.run(apply())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            upstream = await asyncio.open_connection(
                "127.0.0.1",
                self.server.tls_port,
                ssl=self.server.client_context,
                server_hostname=self.server.host,
                limit=_MAX_LINE_BYTES,
            )
        except OSError:
            writer.transport.abort()
            return
        session = _Session(self, (reader, writer), upstream)
        self._sessions.add(session)
        self.total_connections += 1
        self.peak_connections = max(self.peak_connections, len(self._sessions))
        try:
            await session.relay()
        except Exception as error:
            self._errors.append(error)
        finally:
            self._sessions.discard(session)

    async def _shut_down(self) -> None:
        self._listener.close()
        for session in self._sessions:
            session.abort()


class _Channel:
    """One direction of a connection. Each write is delayed from its own send time, so pipelining is preserved."""

    def __init__(self, proxy: Proxy, writer: asyncio.StreamWriter) -> None:
        self._proxy = proxy
        self.writer = writer
        self._in_flight: collections.deque[bytes | None] = collections.deque()
        self.is_stalled = False

    def send(self, data: bytes | None) -> None:
        """None closes the channel once the earlier data is delivered."""
        if self.is_stalled:
            return
        self._in_flight.append(data)
        if self._proxy.round_trip:
            asyncio.get_running_loop().call_later(self._proxy.round_trip / 2, self._deliver)
        else:
            self._deliver()

    def _deliver(self) -> None:
        data = self._in_flight.popleft()
        if self.writer.is_closing():
            return
        if data is None:
            self.writer.close()
        else:
            self.writer.write(data)


type _Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class _Session:
    def __init__(self, proxy: Proxy, client: _Streams, server: _Streams) -> None:
        self._proxy = proxy
        self._from_client, self._from_server = client[0], server[0]
        self.to_client, self._to_server = _Channel(proxy, client[1]), _Channel(proxy, server[1])
        self._tag = b""
        self._final_response_prefix: bytes | None = None  # Set by Fault.DISCONNECT_AFTER.

    async def relay(self) -> None:
        async def repeat_until_closed(step: Callable[[], Coroutine[Any, Any, None]], destination: _Channel) -> None:
            try:
                with contextlib.suppress(OSError, asyncio.IncompleteReadError):
                    while True:
                        await step()
            finally:
                destination.send(None)

        commands = asyncio.create_task(repeat_until_closed(self._relay_command, self._to_server))
        replies = asyncio.create_task(repeat_until_closed(self._relay_reply, self.to_client))
        try:
            await commands
            # As on a real network, the server completes the commands that it received before the disconnect.
            if not self.to_client.is_stalled:
                await replies
        finally:
            self.abort()
            await replies

    def close(self) -> None:
        self.to_client.is_stalled = False
        self.to_client.send(None)

    def stall(self) -> None:
        self.to_client.is_stalled = self._to_server.is_stalled = True

    def abort(self) -> None:
        self.to_client.writer.transport.abort()
        self._to_server.writer.transport.abort()

    async def _relay_command(self) -> None:
        line = await self._read_client_line()
        if self._final_response_prefix is not None and b" " in line:  # Pipelined after the faulted command.
            return
        action = await self._call_hook(line)
        if action is Fault.DISCONNECT_BEFORE:
            self.close()
            raise ConnectionAbortedError
        if action is Fault.STALL:
            self.stall()
        if action is Fault.DISCONNECT_AFTER:
            self._final_response_prefix = b"+" if line.upper().endswith(b" IDLE\r\n") else self._tag + b" "
        if isinstance(action, StubResponse):
            await self._send_stub_response(line, action)
        else:
            await self._forward(self._proxy.rewrite_command(line) if self._proxy.rewrite_command else line)

    async def _call_hook(self, line: bytes) -> Fault | StubResponse | None:
        tag, space, rest = line.rstrip(b"\r\n").partition(b" ")
        if space:
            self._tag = tag
        elif tag.upper() != b"DONE":  # An AUTHENTICATE response.
            return None
        command = (rest or tag).decode(errors="replace")
        self._proxy.commands.append(command)
        hook = self._proxy.on_command
        return await asyncio.to_thread(hook, command) if hook and not self.to_client.is_stalled else None

    async def _forward(self, line: bytes) -> None:
        self._to_server.send(line)
        while literal := _match_literal(line):
            self._to_server.send(await self._read_client_literal(int(literal[1])))
            line = await self._read_client_line()
            self._to_server.send(line)

    async def _send_stub_response(self, line: bytes, response: StubResponse) -> None:
        while (literal := _match_literal(line)) and literal[2]:  # With "+", the client sends it without waiting.
            await self._read_client_literal(int(literal[1]))
            line = await self._read_client_line()
        lines = [*response.untagged, f"{self._tag.decode()} {response.completion}", ""]
        self.to_client.send("\r\n".join(lines).encode())

    async def _read_client_line(self) -> bytes:
        line = await self._from_client.readuntil(b"\n")
        self._proxy.bytes_from_client += len(line)
        return line

    async def _read_client_literal(self, size: int) -> bytes:
        data = await self._from_client.readexactly(size)
        self._proxy.bytes_from_client += size
        return data

    async def _relay_reply(self) -> None:
        reply = await self._read_reply()
        if self._final_response_prefix is not None and reply.startswith(self._final_response_prefix):
            raise ConnectionAbortedError
        if self._final_response_prefix is None or reply.startswith(b"+"):
            self.to_client.send(reply)

    async def _read_reply(self) -> bytes:
        fragments = []
        while True:
            line = await self._from_server.readuntil(b"\n")
            self._proxy.bytes_from_server += len(line)
            fragments.append(self._proxy.rewrite(line) if self._proxy.rewrite else line)
            literal = _match_literal(line)
            if not literal:
                return b"".join(fragments)
            fragments.append(await self._from_server.readexactly(int(literal[1])))
            self._proxy.bytes_from_server += len(fragments[-1])


def _match_literal(line: bytes) -> re.Match[bytes] | None:
    return _LITERAL.fullmatch(line, max(line.rfind(b"{"), 0))
