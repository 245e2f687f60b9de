from contextlib import ExitStack

import pytest

from imapsort.auth.credentials import store_password
from tests.support.cli_account import CliAccount
from tests.support.mailbox import Mailbox
from tests.support.simulator.profiles import ProtonBridge
from tests.support.token_server import TokenServer


@pytest.fixture
def create_account():
    """A factory of accounts on a given server, which log in as that provider requires."""
    with ExitStack() as stack:

        def create(server):
            account = CliAccount(stack.enter_context(Mailbox(server)))
            if isinstance(server, ProtonBridge):
                account.settings |= {"security": "starttls", "port": server.starttls_port}
            if not server.accepts_passwords:
                token_server = stack.enter_context(TokenServer(server, account.mailbox.user))
                token_server.rotates = False  # Saves a keyring subprocess for each command.
                account.settings |= {"password_command": None, "oauth": token_server.build_settings()}
                store_password(account.account, token_server.create_refresh_token())
            return account

        yield create
