"""Filing under crashes, bulk moves and a second installation."""

import itertools
import re
from contextlib import contextmanager, nullcontext

import pytest

from imapsort.domain.batches import BatchKind
from imapsort.errors import ImapsortError
from imapsort.storage import database
from tests.support.account_fixture import SEEN
from tests.support.filing_fixture import FilingFixture
from tests.support.filing_samples import build_raw_message
from tests.support.mailbox import Mailbox
from tests.support.proxy import Fault, Proxy

MUTATING_COMMAND = re.compile("UID (MOVE|COPY|STORE|EXPUNGE)")
EXPECTED_FOLDERS = {"garden": ["Garden"], "shop": ["Shop"], "chess": ["Shop"], "family": ["INBOX"]}
account_numbers = itertools.count()


class SimulatedCrash(BaseException):
    pass


@contextmanager
def open_busy_account(server):
    """The next pass has a move to learn, and three messages to file."""
    with Mailbox(server) as mailbox:
        filer = FilingFixture(mailbox, name=f"account{next(account_numbers)}").fill_and_learn()
        filer.deliver("chess", "moved")
        filer.run()
        filer.move_message("moved", "Shop")
        for topic in EXPECTED_FOLDERS:
            filer.deliver(topic, topic)
        yield filer


def read_final_state(filer):
    filer.settings.pop("port", None)
    filer.run()
    assert {topic: filer.find_folders(topic) for topic in EXPECTED_FOLDERS} == EXPECTED_FOLDERS
    return filer.mailbox.take_snapshot(), filer.get_folder_labels()


def run_with_cut(server, proxy, command_index=None, fault=None):
    """Return the commands of the first pass, and the final state."""
    with open_busy_account(server) as filer:
        filer.settings["port"] = proxy.port
        proxy.reset_counts()
        proxy.on_command = lambda _: fault if len(proxy.commands) - 1 == command_index else None
        with pytest.raises(ImapsortError) if fault else nullcontext():
            filer.run()
        return list(proxy.commands), read_final_state(filer)


def test_a_pass_cut_around_any_change_ends_like_an_uninterrupted_one(either_server):
    with Proxy(either_server) as proxy:
        commands, expected = run_with_cut(either_server, proxy)
        indices = [index for index, command in enumerate(commands) if MUTATING_COMMAND.match(command)]
        assert len(indices) >= 2
        for index, fault in itertools.product(indices, (Fault.DISCONNECT_BEFORE, Fault.DISCONNECT_AFTER)):
            assert run_with_cut(either_server, proxy, index, fault)[1] == expected, (commands[index], fault)


def run_with_crash(server, crash_index=None):
    """Return the number of transactions of the first pass that wrote anything, and the final state."""
    begin_transaction, write_indices = database.begin_transaction, itertools.count()

    @contextmanager
    def begin_failing_transaction(connection):
        change_count = connection.total_changes
        with begin_transaction(connection):
            yield
            if connection.total_changes != change_count and next(write_indices) == crash_index:
                raise SimulatedCrash

    with open_busy_account(server) as filer:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(database, "begin_transaction", begin_failing_transaction)
            with nullcontext() if crash_index is None else pytest.raises(SimulatedCrash):
                filer.run()
        return next(write_indices), read_final_state(filer)


def test_a_crash_before_any_commit_ends_like_an_uninterrupted_pass(dovecot_without_move):
    write_count, expected = run_with_crash(dovecot_without_move)
    assert write_count >= 5
    for crash_index in range(write_count):
        assert run_with_crash(dovecot_without_move, crash_index)[1] == expected, crash_index


@pytest.fixture
def staged_filer(filer):
    """Twelve messages from four senders have gone from Garden to Shop at once."""
    messages = [
        build_raw_message("garden", number, sender=f"club{number % 4}@garden.example") for number in range(100, 112)
    ]
    uids = filer.mailbox.deliver_many(messages, "Garden", flags=[SEEN])
    filer.run()
    filer.labels_before = filer.get_folder_labels()
    filer.move_uids("Garden", uids, "Shop")
    (batch,) = filer.run().batches
    assert (batch.kind, batch.message_count) == (BatchKind.FILING, 12)
    return filer


def test_a_staged_bulk_move_teaches_nothing_and_holds_its_senders_mail(staged_filer):
    assert staged_filer.get_folder_labels() == staged_filer.labels_before
    assert staged_filer.sort_new_message("garden", sender="club0@garden.example") == "INBOX"
    assert staged_filer.sort_new_message("garden") == "Garden"


@pytest.mark.parametrize(("command", "expected"), [("accept", "Shop"), ("discard", "Garden")])
def test_a_staged_bulk_move_is_accepted_or_discarded(staged_filer, command, expected):
    assert staged_filer.run_command("batch", command).exit_code == 0
    assert staged_filer.sort_new_message("garden", sender="club0@garden.example") == expected
    assert staged_filer.run().batches == []


@pytest.mark.parametrize("by_command", [True, False])
def test_moving_a_staged_batch_back_discards_it(staged_filer, by_command):
    if by_command:
        assert staged_filer.run_command("batch", "discard", "--move-back").exit_code == 0
    else:
        staged_filer.move_uids("Shop", staged_filer.mailbox.fetch_uids("Shop")[-12:], "Garden")
    assert staged_filer.run().batches == []
    assert len(staged_filer.mailbox.fetch_uids("Garden")) == 36
    assert staged_filer.get_folder_labels() == staged_filer.labels_before


def test_moving_the_whole_inbox_is_staged(filer):
    messages = [build_raw_message("family", number, sender=f"aunt{number}@family.example") for number in range(50, 55)]
    filer.mailbox.deliver_many(messages, flags=[SEEN])
    filer.learn()
    filer.move_uids("INBOX", filer.mailbox.fetch_uids(), "Shop")
    assert [batch.message_count for batch in filer.run().batches] == [29]
    assert filer.sort_new_message("family") == "INBOX"


def test_a_bulk_move_that_takes_several_scans_is_one_batch(filer):
    uids = filer.mailbox.deliver_many([build_raw_message("garden", n) for n in range(100, 400)], "Garden", [SEEN])
    filer.run()
    labels = filer.get_folder_labels()
    filer.move_uids("Garden", uids, "Shop")
    filer.deliver("garden", "new")
    assert [batch.message_count for batch in filer.run().batches] == [300]
    assert filer.get_folder_labels() == labels


def test_filing_many_newsletters_for_the_first_time_is_not_staged(filer):
    fields = {"List_Unsubscribe": "<https://stars.example/leave>"}
    messages = [build_raw_message("astronomy", n, sender=f"news{n % 5}@stars.example", **fields) for n in range(30)]
    uids = filer.mailbox.deliver_many(messages, flags=[SEEN])
    filer.learn()
    filer.move_uids("INBOX", uids, "Garden")
    assert filer.run().batches == []
    assert filer.sort_new_message("astronomy", sender="news0@stars.example", **fields) == "Garden"


@pytest.fixture
def laptop(any_filer):
    laptop = FilingFixture(any_filer.mailbox, name="laptop")
    laptop.learn()
    return laptop


def test_two_installations_do_not_teach_each_other(any_filer, laptop):
    labels = laptop.get_folder_labels()
    any_filer.deliver("garden", "both would file")
    any_filer.run()
    laptop.run()

    laptop.settings["filing_precision"] = 0.99999
    any_filer.deliver("shop", "laptop abstains")
    laptop.run()
    assert laptop.find_folders("laptop abstains") == ["INBOX"]
    any_filer.run()
    assert laptop.find_folders("laptop abstains") == ["Shop"]
    laptop.flag("both would file", SEEN)
    laptop.days_ahead = 3
    laptop.run()
    assert laptop.get_folder_labels() == labels


def test_both_installations_learn_from_the_user(any_filer, laptop):
    any_filer.deliver("garden", "filed")
    any_filer.deliver("chess", "kept")
    any_filer.run()
    laptop.run()
    any_filer.move_message("filed", "INBOX")
    any_filer.move_message("kept", "Shop")
    for installation in (any_filer, laptop):
        installation.deliver("garden", f"garden {installation.account.name}", sender="garden@garden.example")
        installation.run()
        assert installation.find_folders(f"garden {installation.account.name}") == ["INBOX"]
        assert installation.get_folder_labels()["kept"][0] == "Shop"


def test_a_move_back_sticks_on_an_installation_that_saw_neither_move(any_filer, laptop):
    any_filer.deliver("garden", "moved back")
    any_filer.run()
    any_filer.move_message("moved back", "INBOX")
    laptop.run()
    assert laptop.find_folders("moved back") == ["INBOX"]
    assert laptop.get_folder_labels()["moved back"][0] == "INBOX"
