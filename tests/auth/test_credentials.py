import subprocess
import sys

import pytest
from rich.pretty import pretty_repr

from imapsort.auth import credentials, keyring_store
from imapsort.auth.credentials import Credentials, Secret, check_keyring, delete_password, store_password
from imapsort.config.accounts import Account
from imapsort.errors import ImapsortError, TransientError

ACCOUNT = Account(name="home", username="me", host="localhost")


def get_secret_from_command(*command):
    return Credentials(Account(name="home", username="me", host="localhost", password_command=command)).get()


def test_a_secret_is_not_shown():
    secret = Secret("password", "hunter2")
    assert "hunter2" not in f"{secret} {secret!r} {pretty_repr(secret)}"


def test_a_password_is_cached_until_invalidated():
    store_password(ACCOUNT, " pässwörd ")
    cached = Credentials(ACCOUNT)
    assert cached.get() == Secret("password", " pässwörd ")
    store_password(ACCOUNT, "new")
    assert cached.get().value == " pässwörd "
    cached.invalidate()
    assert cached.get().value == "new"


def test_another_host_does_not_get_the_password():
    store_password(ACCOUNT, "hunter2")
    with pytest.raises(ImapsortError, match="imapsort login home") as raised:
        Credentials(Account(name="home", username="me", host="127.0.0.1")).get()
    assert not isinstance(raised.value, TransientError)


def test_a_locked_keyring_works_once_it_is_unlocked(keyring_file):
    store_password(ACCOUNT, "hunter2")
    pending = Credentials(ACCOUNT)
    keyring_file.lock()
    with pytest.raises(TransientError, match=r"locked.*Unlock"):
        pending.get()
    keyring_file.unlock()
    assert pending.get().value == "hunter2"


def test_check_keyring_needs_no_stored_secret(keyring_file):
    check_keyring(ACCOUNT)
    keyring_file.lock()
    with pytest.raises(TransientError, match="locked"):
        check_keyring(ACCOUNT)


def test_delete_removes_every_chunk_of_only_that_account(keyring_file):
    other_account = Account(name="work", username="other", host="localhost")
    store_password(other_account, "kept")
    store_password(ACCOUNT, "o" * 3000)
    for _ in range(2):
        delete_password(ACCOUNT)
    assert len(keyring_file.get_entries()) == 1
    assert Credentials(other_account).get().value == "kept"


def test_a_hanging_keyring_times_out(keyring_file, monkeypatch):
    monkeypatch.setattr(keyring_store, "KEYRING_TIMEOUT_SECONDS", 0.5)
    keyring_file.hang()
    with pytest.raises(TransientError, match="did not answer"):
        Credentials(ACCOUNT).get()


def test_a_missing_keyring_is_a_transient_error(monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    with pytest.raises(TransientError, match=r"No keyring.*password_command"):
        Credentials(ACCOUNT).get()


def test_a_keyring_that_discards_writes_is_detected(monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring")
    with pytest.raises(ImapsortError, match="did not keep"):
        store_password(ACCOUNT, "hunter2")


@pytest.mark.parametrize("writes", [0, 2])
def test_a_failed_write_keeps_the_old_long_secret(keyring_file, writes):
    store_password(ACCOUNT, "o" * 3000)
    keyring_file.fail_writes(after=writes)
    with pytest.raises(TransientError):
        store_password(ACCOUNT, "n" * 3000)
    keyring_file.unlock()
    assert Credentials(ACCOUNT).get().value == "o" * 3000
    store_password(ACCOUNT, "short")
    assert Credentials(ACCOUNT).get().value == "short"
    assert len(keyring_file.get_entries()) == 1


def test_the_secret_is_in_no_command_line_or_environment(monkeypatch):
    popen_calls, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: popen_calls.append(repr((a, k))) or popen(*a, **k))
    store_password(ACCOUNT, "hunter2")
    assert popen_calls
    assert "hunter2" not in "".join(popen_calls)


def test_the_first_line_of_the_command_is_the_password():
    assert get_secret_from_command("printf", " pä$s; word\\r\\nuser: me\\n") == Secret("password", " pä$s; word")


@pytest.mark.parametrize(
    ("command", "error_type", "message"),
    [
        (("no-such-program", "hunter2"), ImapsortError, "Cannot start"),
        (("sh", "-c", "echo hunter2; echo hunter2 >&2; exit 3"), TransientError, "exit status 3"),
        (("printf", "\\nhunter2"), ImapsortError, "no password"),
        (("printf", "hunter2\\344"), ImapsortError, "not UTF-8"),
    ],
)
def test_a_failing_command_is_explained_without_its_output(command, error_type, message):
    with pytest.raises(ImapsortError, match=message) as raised:
        get_secret_from_command(*command)
    assert type(raised.value) is error_type
    assert "hunter2" not in str(raised.value)


def test_a_hanging_command_times_out(monkeypatch):
    monkeypatch.setattr(credentials, "COMMAND_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(TransientError, match="did not finish"):
        get_secret_from_command("sleep", "600")


def test_a_password_account_loads_no_heavy_library():
    script = (
        "import sys; from imapsort.auth.credentials import Credentials, store_password;"
        "from imapsort.config.accounts import Account;"
        "account = Account(name='a', username='u', host='localhost');"
        "store_password(account, 'p'); Credentials(account).get();"
        "print(sorted({'requests', 'authlib', 'keyring', 'tomlkit', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
