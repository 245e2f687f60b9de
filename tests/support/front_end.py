"""The unauthenticated state of IMAP (greeting, STARTTLS and login), for back ends that start after login."""

import asyncio
import base64
import contextlib
import re
import secrets
from abc import abstractmethod
from typing import Any, NamedTuple

from imapclient.response_parser import parse_response

from tests.support.event_loop import BackgroundLoop
from tests.support.server import Server

_LITERAL = re.compile(rb"\{(\d+)(\+?)\}\Z")


class CommandError(Exception):
    """Fails the current command. The argument is the tagged response, such as "NO Unknown folder"."""


class Command(NamedTuple):
    tag: str
    name: str  # In upper case, such as "UID FETCH".
    arguments: tuple[Any, ...]
    line: str  # The first line, without the tag.


class Stream(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def send(self, line: str | bytes) -> None:
        self.writer.write((line.encode() if isinstance(line, str) else line) + b"\r\n")

    async def read_line(self) -> bytes:
        return (await self.reader.readuntil(b"\r\n"))[:-2]

    async def read_command(self) -> Command:
        fragments: list[Any] = []
        first_line = line = await self.read_line()
        while literal := _LITERAL.search(line):
            if not literal[2]:
                self.send("+ Ready")
            text = line[: literal.start()] + b"{%s}" % literal[1]
            fragments.append((text, await self.reader.readexactly(int(literal[1]))))
            line = await self.read_line()
        tag, *tokens = parse_response([*fragments, line])
        name_length = 2 if tokens[0].upper() == b"UID" else 1
        name = b" ".join(tokens[:name_length]).decode().upper()
        return Command(tag.decode(), name, tuple(tokens[name_length:]), first_line.partition(b" ")[2].decode())


class FrontEndServer(Server):
    """An exception in a session is raised again by `stop`."""

    def __init__(self) -> None:
        super().__init__()
        self._loop: BackgroundLoop | None = None
        self._streams: set[Stream] = set()
        self._users_by_token: dict[str, str] = {}
        self._errors: list[Exception] = []

    def create_token(self, user: str, lifetime: float = 3600, padding: int = 0) -> str:
        """Return an XOAUTH2 access token, which is already expired if `lifetime` is negative."""
        token = secrets.token_hex(8) + "x" * padding
        if lifetime > 0:
            self._users_by_token[token] = user
        return token

    def stop(self) -> None:
        if self._loop:
            self._loop.run(self._close_sockets())
            self._loop.close()
            self._loop = None
        if self._errors:
            raise self._errors.pop()

    @abstractmethod
    async def _serve_user(self, user: str, login_tag: str, stream: Stream) -> None:
        """Complete the login command `login_tag`, and serve the rest of the session."""

    def _verify_password(self, user: str, password: str) -> None:
        if password != self.get_password(user):
            raise CommandError("NO [AUTHENTICATIONFAILED] Invalid credentials")

    def _start(self) -> None:
        self._loop = BackgroundLoop()
        self._listeners = [
            self._loop.run(asyncio.start_server(self._serve, "127.0.0.1", port, ssl=context))
            for port, context in ((self.tls_port, self.server_context), (self.starttls_port, None))
        ]

    async def _close_sockets(self) -> None:
        for listener in self._listeners:
            listener.close()
        for stream in self._streams:
            stream.writer.transport.abort()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        stream = Stream(reader, writer)
        self._streams.add(stream)
        try:
            with contextlib.suppress(OSError, asyncio.IncompleteReadError):
                await self._serve_until_logout(stream)
        except Exception as error:
            self._errors.append(error)
        finally:
            self._streams.discard(stream)
            writer.close()

    async def _serve_until_logout(self, stream: Stream) -> None:
        stream.send("* OK Ready")
        while (command := await stream.read_command()).name != "LOGOUT":
            try:
                if command.name == "CAPABILITY":
                    stream.send("* CAPABILITY IMAP4rev1 STARTTLS AUTH=PLAIN AUTH=XOAUTH2")
                    stream.send(f"{command.tag} OK Completed")
                elif command.name == "STARTTLS":
                    stream.send(f"{command.tag} OK Begin TLS")
                    await stream.writer.start_tls(self.server_context)
                else:
                    await self._serve_user(await self._authenticate(command, stream), command.tag, stream)
                    return
            except CommandError as error:
                stream.send(f"{command.tag} {error}")
        stream.send(f"* BYE Logging out\r\n{command.tag} OK Completed")

    async def _authenticate(self, command: Command, stream: Stream) -> str:
        if command.name == "LOGIN":
            user, password = (argument.decode() for argument in command.arguments)
        elif command.name == "AUTHENTICATE":
            stream.send("+ ")
            response = base64.b64decode(await stream.read_line()).decode()
            if bearer := re.fullmatch("user=(.*)\1auth=Bearer (.*)\1\1", response):
                if self._users_by_token.get(bearer[2]) != bearer[1]:
                    raise CommandError("NO AUTHENTICATE failed.")
                return bearer[1]
            _, user, password = response.split("\0")
        else:
            raise CommandError("BAD Log in first")
        self._verify_password(user, password)
        return user
