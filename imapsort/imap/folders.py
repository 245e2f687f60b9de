"""List and create folders."""

import re
from contextlib import suppress

from imapclient.response_parser import parse_response

from imapsort.domain.folders import INBOX
from imapsort.errors import ImapsortError
from imapsort.imap.connection import Connection
from imapsort.imap.errors import CommandRejectedError
from imapsort.imap.roles import Layout, ListedFolder, Namespace, build_layout
from imapsort.imap.syntax import decode_folder_name, inline_literals, quote_name, unquote_name

_LIST_RESPONSE = re.compile(rb'\(([^)]*)\) (NIL|"(?:[^"\\]|\\.)*") ("(?:[^"\\]|\\.)*"|\S+)', re.IGNORECASE)


def discover_layout(connection: Connection) -> Layout:
    is_gmail = connection.has_capability("X-GM-EXT-1")
    return build_layout(_list_folders(connection), _fetch_namespace(connection), connection.account, gmail=is_gmail)


def create_folder(connection: Connection, layout: Layout, user_input: str) -> str:
    """Create and subscribe to the folder that `user_input` names, unless it exists. Return its name on the server."""
    if existing_name := layout.find_folder(user_input):
        return existing_name
    name = layout.build_folder_name(user_input)
    rejections = []
    # Some servers accept new folders only under INBOX, without declaring that prefix.
    for candidate in (name, INBOX + layout.separator + name):
        try:
            connection.run("CREATE", quote_name(candidate))
        except CommandRejectedError as rejection:
            if existing_name := discover_layout(connection).find_folder(user_input):
                return existing_name  # Another client has just created it.
            rejections.append(rejection)
        else:
            with suppress(CommandRejectedError):
                connection.run("SUBSCRIBE", quote_name(candidate))
            return candidate
    raise ImapsortError(
        f"Cannot create the folder {decode_folder_name(name)!r}. {rejections[0].cause}",
        "Create it in your mail client, or put another name in the config file.",
    )


def create_quarantine(connection: Connection, layout: Layout) -> None:
    create_folder(connection, layout, connection.account.quarantine)


def _list_folders(connection: Connection) -> list[ListedFolder]:
    folders = []
    for line in inline_literals(connection.run("LIST", '""', '"*"', response_type="LIST")):
        if match := _LIST_RESPONSE.match(line):
            attributes, separator, name = match[1].decode("latin-1"), match[2], unquote_name(match[3])
            if not re.search("[\0\r\n]", name):  # No command could name such a folder.
                folders.append(
                    ListedFolder(
                        INBOX if name.upper() == INBOX else name,
                        unquote_name(separator) if separator.startswith(b'"') else "",
                        frozenset(attributes.lower().split()),
                    )
                )
    return folders


def _fetch_namespace(connection: Connection) -> Namespace:
    if not (responses := connection.fetch_namespace()):
        return Namespace()
    own_prefixes, *other_groups = map(_get_prefixes, parse_response(responses[-1:]))
    foreign_prefixes = [prefix for group in other_groups for prefix in group if prefix and prefix not in own_prefixes]
    return Namespace(next(iter(own_prefixes), ""), tuple(foreign_prefixes))


def _get_prefixes(namespaces: object) -> list[str]:
    prefixes = [namespace[0] for namespace in namespaces] if isinstance(namespaces, tuple) else []
    return [prefix.decode("latin-1") if isinstance(prefix, bytes) else str(prefix or "") for prefix in prefixes]
