"""Stop a pass at every step, run it again, and assert the same final state as after an uninterrupted pass."""

import contextlib
import itertools
import multiprocessing
import os
import re
import shutil
import signal
import subprocess

import pytest

from imapsort.demo.samples import SampleMail
from imapsort.errors import ImapsortError
from imapsort.policy.labeling import EXPLICIT_HAM
from imapsort.storage import database
from imapsort.sync.engine import open_sync_pass
from imapsort.sync.session import get_database_path, open_writer
from tests.support.account_fixture import DELETED, SEEN, AccountFixture
from tests.support.mailbox import Mailbox
from tests.support.proxy import Fault, Proxy

MAIL = SampleMail(seed=3)
EARLIER = [MAIL.build_newsletter("to rescue"), MAIL.build_ham("to junk")]
NEW = [MAIL.build_spam("spam 1"), MAIL.build_ham("ham"), MAIL.build_spam("spam 2")]
DELETED_ELSEWHERE = MAIL.build_ham("deleted elsewhere")
MUTATING_COMMAND = re.compile("UID (MOVE|COPY|STORE|EXPUNGE)")

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["imapsort.sync.engine", "pytest"])
account_numbers = itertools.count()


@pytest.fixture
def template(either_server):
    """An account whose next pass has a rescue, a report and new mail to process."""
    with Mailbox(either_server) as mailbox:
        harness = AccountFixture(mailbox).fill_and_learn()
        mailbox.deliver_many(EARLIER)
        harness.run()
        harness.move_message("to rescue", "INBOX", source="Quarantine")
        harness.flag("to junk", SEEN)
        harness.move_message("to junk", "Junk")
        mailbox.deliver(DELETED_ELSEWHERE, flags=[DELETED])
        mailbox.deliver_many(NEW)
        mailbox.client.logout()
    return harness


@contextlib.contextmanager
def clone_account(template, proxy):
    """Copying the Maildir and the database is several times faster than learning again."""
    server, proxy.on_command = template.mailbox.server, None
    with Mailbox(server) as mailbox:
        home_directories = [server.get_maildir(user).parent for user in (template.mailbox.user, mailbox.user)]
        subprocess.run(["cp", "-a", *home_directories], check=True)  # Unlike copytree, it preserves the owner.
        harness = AccountFixture(mailbox, name=f"account{next(account_numbers)}", port=proxy.port)
        shutil.copyfile(get_database_path(template.account), get_database_path(harness.account))
        with open_writer(harness.account) as session:
            session.state.update(mailbox=session.state.read().mailbox.replace(template.mailbox.user, mailbox.user))
        proxy.reset_counts()
        yield harness


def read_final_state(harness):
    del harness.settings["port"]
    harness.run()
    return (
        harness.mailbox.take_snapshot(),
        harness.get_examples(),
        sorted((record.subject, record.folder, record.sort_state) for record in harness.get_records()),
    )


def run_undisturbed(template, proxy):
    with clone_account(template, proxy) as harness:
        harness.run()
        commands = list(proxy.commands)
        assert sorted(harness.mailbox.fetch_subjects("Quarantine").values()) == ["spam 1", "spam 2"]
        assert harness.find_folders("deleted elsewhere") == ["INBOX"]
        return commands, read_final_state(harness)


def list_faults(commands):
    """Whether the server saw a command matters only if it changes something."""
    for step, command in enumerate(commands):
        yield step, Fault.DISCONNECT_BEFORE
        if MUTATING_COMMAND.match(command):
            yield step, Fault.DISCONNECT_AFTER


def run_pass(account, state_directory, last_commit=None):
    """In a child process, which kills itself just before its `last_commit`th commit."""
    os.environ["IMAPSORT_STATE_DIR"] = state_directory
    transaction, commits = database.begin_transaction, itertools.count()

    @contextlib.contextmanager
    def begin_failing_transaction(connection):
        with transaction(connection):
            yield
            if next(commits) == last_commit:
                os.kill(os.getpid(), signal.SIGKILL)

    database.begin_transaction = begin_failing_transaction
    with open_sync_pass(account) as sync:
        sync.sort()


def create_child_process(harness, last_commit=None):
    return processes.Process(target=run_pass, args=(harness.account, os.environ["IMAPSORT_STATE_DIR"], last_commit))


def build_fault_hook(proxy, step, fault, process=None):
    def hook(_):
        if len(proxy.commands) != step + 1:
            return None
        if process:
            os.kill(process.pid, signal.SIGKILL)
        return fault

    return hook


def test_cutting_the_connection_at_every_command(either_server, template):
    with Proxy(either_server) as proxy:
        commands, expected = run_undisturbed(template, proxy)
        for step, fault in list_faults(commands):
            with clone_account(template, proxy) as harness:
                proxy.on_command = build_fault_hook(proxy, step, fault)
                with contextlib.suppress(ImapsortError):
                    harness.run()
                assert len(proxy.commands) > step
                assert read_final_state(harness) == expected, (commands[step], fault)


def test_killing_the_process_at_every_command(either_server, template):
    with Proxy(either_server) as proxy:
        commands, expected = run_undisturbed(template, proxy)
        for step, fault in list_faults(commands):
            with clone_account(template, proxy) as harness:
                child = create_child_process(harness)
                proxy.on_command = build_fault_hook(proxy, step, fault, child)
                child.start()
                child.join()
                assert child.exitcode == -signal.SIGKILL
                assert read_final_state(harness) == expected, (commands[step], fault)


def test_killing_the_process_in_every_transaction(either_server, template):
    with Proxy(either_server) as proxy:
        _, expected = run_undisturbed(template, proxy)
        for commit in itertools.count():
            with clone_account(template, proxy) as harness:
                child = create_child_process(harness, commit)
                child.start()
                child.join()
                assert read_final_state(harness) == expected, commit
            if child.exitcode != -signal.SIGKILL:
                break
        assert child.exitcode == 0 and commit > 5


def interrupt_move(harness, proxy, after):
    harness.deliver_spam("spam")
    proxy.on_command = lambda command: Fault.DISCONNECT_AFTER if re.match(after, command) else None
    with pytest.raises(ImapsortError):
        harness.run()
    proxy.on_command = None


@pytest.mark.parametrize("after", ["UID COPY", "UID STORE"])
@pytest.mark.parametrize("deletion", ["purged", "marked", "folder deleted"])
def test_the_source_survives_if_the_user_deletes_the_unfinished_copy(copy_fallback_harness, after, deletion):
    harness, proxy = copy_fallback_harness
    interrupt_move(harness, proxy, after)
    copy = harness.locate("spam", "Quarantine")
    if deletion == "folder deleted":
        harness.mailbox.client.select_folder("INBOX")
        harness.mailbox.client.delete_folder("Quarantine")
    else:
        harness.mailbox.expunge(*copy) if deletion == "purged" else harness.mailbox.flag(*copy, DELETED)
    harness.run()
    harness.run()
    (flags,) = [flags for raw, flags in harness.mailbox.take_snapshot()["INBOX"] if b"Subject: spam" in raw]
    assert flags == frozenset()


def test_the_copy_is_checked_again_at_the_last_moment(copy_fallback_harness):
    harness, proxy = copy_fallback_harness
    harness.deliver_spam("spam")

    def delete_the_copy_once_it_has_been_identified(command):
        identified = sum("BODY" in earlier for earlier in proxy.commands[:-1]) == 2
        if identified and command.startswith("EXAMINE") and "Quarantine" in harness.find_folders("spam"):
            harness.mailbox.expunge(*harness.locate("spam", "Quarantine"))

    proxy.reset_counts()
    proxy.on_command = delete_the_copy_once_it_has_been_identified
    harness.run()
    assert harness.find_folders("spam") == ["INBOX"]


def test_a_partly_moved_message_that_the_user_flags_stays_with_its_flag(copy_fallback_harness):
    harness, proxy = copy_fallback_harness
    interrupt_move(harness, proxy, "UID COPY")
    harness.mailbox.flag(*harness.locate("spam", "INBOX"), "\\Flagged")
    harness.run()
    assert (harness.find_folders("spam"), harness.get_label("spam")) == (["INBOX"], EXPLICIT_HAM)


def test_a_rescue_before_the_move_was_recorded_holds(proxied_harness):
    harness, proxy = proxied_harness
    interrupt_move(harness, proxy, "UID (MOVE|EXPUNGE)")
    harness.move_message("spam", "INBOX", source="Quarantine")
    harness.run()
    assert (harness.find_folders("spam"), harness.get_label("spam")) == (["INBOX"], EXPLICIT_HAM)


@pytest.mark.parametrize("after", ["UID COPY", "UID STORE"])
def test_a_unfinished_move_is_finished_after_a_uidvalidity_change(copy_fallback_harness, after):
    harness, proxy = copy_fallback_harness
    harness.deliver_ham("before")
    interrupt_move(harness, proxy, after)
    for folder in ("INBOX", "Quarantine"):
        harness.mailbox.reset_uidvalidity(folder)
    harness.run()
    assert (harness.find_folders("spam"), harness.find_folders("before")) == (["Quarantine"], ["INBOX"])
