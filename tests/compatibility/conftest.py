import json
import os
import shutil
import tarfile
from compression import zstd
from pathlib import Path

import pytest
from click.testing import CliRunner

from imapsort.cli.main import cli
from tests.support.dovecot import WITHOUT_MOVE, Dovecot
from tests.support.mailbox import Mailbox

FIXTURE_DIRECTORY = Path(__file__).parent / "format_1"
USERNAME = "you@example.org"


@pytest.fixture
def run_cli():
    def run_command(*arguments, exit_code=0):
        result = CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == exit_code, f"imapsort {arguments} exited with {result.exit_code}: {result.output}"
        return result.stdout

    return run_command


@pytest.fixture
def run_json(run_cli):
    return lambda *arguments, exit_code=0: json.loads(run_cli(*arguments, "--json", exit_code=exit_code))


@pytest.fixture
def expected():
    return json.loads((FIXTURE_DIRECTORY / "expected.json").read_bytes())


@pytest.fixture
def released_config():
    """Install the format-1 database and its config file; return the config path."""
    state_directory = Path(os.environ["IMAPSORT_STATE_DIR"])
    state_directory.mkdir(mode=0o700, exist_ok=True)
    compressed_database = (FIXTURE_DIRECTORY / "personal.db.zst").read_bytes()
    (state_directory / "personal.db").write_bytes(zstd.decompress(compressed_database))
    return Path(shutil.copyfile(FIXTURE_DIRECTORY / "config.toml", os.environ["IMAPSORT_CONFIG"]))


@pytest.fixture
def released_mailbox(released_config):
    """Serve the Maildir that matches the database. Each test has its own server, because USERNAME is fixed."""
    with Dovecot(WITHOUT_MOVE, junk_attribute=False) as server:
        maildir = server.get_maildir(USERNAME)
        with tarfile.open(FIXTURE_DIRECTORY / "maildir.tar.zst") as archive:
            archive.extractall(maildir, filter="data")
        home_directory = maildir.parent.parent
        server_owner = home_directory.parent.stat()
        for path in (home_directory, *home_directory.rglob("*")):
            os.chown(path, server_owner.st_uid, server_owner.st_gid)
        shutil.copyfile(server.ca_file, released_config.with_name("ca.pem"))
        released_config.write_text(released_config.read_text().replace("port = 993", f"port = {server.tls_port}"))
        with Mailbox(server, USERNAME) as mailbox:
            yield mailbox
