import os
import shutil

import pytest

from tests.support.account_fixture import AccountFixture
from tests.support.courier import Courier
from tests.support.cyrus import Cyrus
from tests.support.dovecot import WITHOUT_MOVE, Dovecot
from tests.support.file_keyring import KeyringFile
from tests.support.mailbox import Mailbox
from tests.support.programs import Programs
from tests.support.proxy import Proxy
from tests.support.server import Server
from tests.support.simulator import profiles

_RAM_DISK = "/dev/shm"
_MIN_RAM_DISK_BYTES = 2**30


def pytest_configure():
    """Keep the servers' mail in memory if possible: deleting it from a disk takes about half a second per user."""
    if os.access(_RAM_DISK, os.W_OK) and shutil.disk_usage(_RAM_DISK).free >= _MIN_RAM_DISK_BYTES:
        Server.parent_directory = _RAM_DISK


@pytest.fixture(scope="session")
def dovecot():
    with Dovecot() as server:
        yield server


@pytest.fixture(scope="session")
def dovecot_without_move():
    """Like iCloud: UIDPLUS, but no MOVE, CONDSTORE, ESEARCH or SPECIAL-USE."""
    with Dovecot(WITHOUT_MOVE, junk_attribute=False) as server:
        yield server


@pytest.fixture(scope="session")
def cyrus():
    with Cyrus() as server:
        yield server


@pytest.fixture(scope="session")
def courier():
    with Courier() as server:
        yield server


@pytest.fixture(scope="session")
def gmail():
    with profiles.Gmail() as server:
        yield server


@pytest.fixture(scope="session")
def microsoft():
    with profiles.Microsoft365() as server:
        yield server


@pytest.fixture(scope="session")
def yahoo():
    with profiles.Yahoo() as server:
        yield server


@pytest.fixture(scope="session")
def icloud():
    with profiles.ICloud() as server:
        yield server


@pytest.fixture(scope="session")
def proton():
    with profiles.ProtonBridge() as server:
        yield server


@pytest.fixture
def mailbox(dovecot):
    """A new user, with an empty Inbox and Junk."""
    with Mailbox(dovecot) as new_mailbox:
        yield new_mailbox


@pytest.fixture
def proxy(dovecot):
    with Proxy(dovecot) as running_proxy:
        yield running_proxy


@pytest.fixture
def harness(mailbox):
    """An account that has learned from its Inbox and Junk."""
    return AccountFixture(mailbox).fill_and_learn()


@pytest.fixture(params=["dovecot", "dovecot_without_move"])
def either_server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def home(tmp_path_factory):
    """Isolate every test and its subprocesses from the real config, state and keyring."""
    directory = tmp_path_factory.mktemp("home")
    variables = {
        "IMAPSORT_CONFIG": str(directory / "config.toml"),
        "IMAPSORT_STATE_DIR": str(directory / "state"),
        "XDG_CONFIG_HOME": str(directory / "xdg"),  # The parent of systemd's user units.
        "DBUS_SESSION_BUS_ADDRESS": "disabled:",  # No notifications on the real desktop.
        **KeyringFile(directory / "keyring.json").environment,
    }
    with pytest.MonkeyPatch.context() as patch:  # Unaffected by a test's monkeypatch.undo().
        for name, value in variables.items():
            patch.setenv(name, value)
        yield directory


@pytest.fixture
def config_file(home):
    """The config path for this test. The file does not exist yet."""
    return home / "config.toml"


@pytest.fixture
def keyring_file(home):
    return KeyringFile(home / "keyring.json")


@pytest.fixture
def programs(home, monkeypatch):
    """An empty PATH and home directory, for tests that would otherwise call systemctl or notify-send."""
    stubs = Programs(home / "bin")
    monkeypatch.setenv("PATH", str(stubs.directory))
    monkeypatch.setenv("HOME", str(home))
    return stubs


@pytest.fixture
def any_harness(either_server):
    """Once with every extension, and once without MOVE and CONDSTORE."""
    with Mailbox(either_server) as mailbox:
        yield AccountFixture(mailbox).fill_and_learn()


@pytest.fixture
def proxied_harness(either_server):
    """The same, with the proxy that imapsort talks through."""
    with Mailbox(either_server) as mailbox, Proxy(either_server) as proxy:
        yield AccountFixture(mailbox, port=proxy.port).fill_and_learn(), proxy


@pytest.fixture
def copy_fallback_harness(dovecot_without_move):
    with Mailbox(dovecot_without_move) as mailbox, Proxy(dovecot_without_move) as proxy:
        yield AccountFixture(mailbox, port=proxy.port).fill_and_learn(), proxy
