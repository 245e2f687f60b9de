import re

import pytest

from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM
from tests.support.account_fixture import SEEN, AccountFixture


@pytest.fixture
def machines(proxied_harness):
    laptop, proxy = proxied_harness
    desktop = AccountFixture(laptop.mailbox, name="desktop")
    desktop.learn()
    return laptop, desktop, proxy


def test_neither_learns_from_the_others_move_and_both_from_a_rescue(machines):
    laptop, desktop, _ = machines
    laptop.deliver_spam("spam")
    laptop.run()
    desktop.run()
    assert laptop.get_label("spam") is desktop.get_label("spam") is None
    laptop.move_message("spam", "INBOX")
    for machine in (desktop, laptop, desktop):
        machine.run()
    assert laptop.find_folders("spam") == ["INBOX"]
    assert laptop.get_label("spam") == desktop.get_label("spam") == EXPLICIT_HAM


def test_once_the_other_is_known_even_a_different_prediction_adds_no_label(machines):
    laptop, desktop, _ = machines
    laptop.settings["blocked_senders"] = ("@spam.example",)
    laptop.deliver_spam("spam")
    laptop.mailbox.deliver(laptop.mail.compose("a@spam.example", "differs", "Thanks for the second draft."))
    laptop.deliver_ham("by the user", flags=[SEEN])
    laptop.run()
    desktop.run()
    laptop.move_message("by the user", "Quarantine")
    desktop.run()
    assert (desktop.get_label("differs"), desktop.get_label("by the user")) == (None, EXPLICIT_SPAM)


def test_a_machine_that_slept_through_a_move_and_its_rescue_leaves_the_message(machines):
    laptop, desktop, _ = machines
    laptop.deliver_spam("rescued")
    laptop.run()
    laptop.move_message("rescued", "INBOX")
    desktop.run()
    assert laptop.find_folders("rescued") == ["INBOX"]


@pytest.mark.parametrize("command_pattern", ["SELECT", "UID (COPY|MOVE)", "UID (STORE|MOVE)"])
def test_both_moving_at_once_leaves_exactly_one_copy(machines, command_pattern):
    laptop, desktop, proxy = machines
    laptop.deliver_spam("spam")

    def run_desktop_pass(command):
        if re.match(command_pattern, command):
            desktop.run()

    proxy.on_command = run_desktop_pass
    laptop.run()
    desktop.run()
    assert laptop.find_folders("spam") == ["Quarantine"]
    assert laptop.get_label("spam") is desktop.get_label("spam") is None


def test_two_copies_made_at_the_same_instant_become_one(copy_fallback_harness):
    harness, proxy = copy_fallback_harness
    harness.deliver_spam("spam")

    def copy_concurrently(command):
        if command.startswith("UID COPY"):
            harness.mailbox.copy(*harness.locate("spam"), "Quarantine")

    proxy.on_command = copy_concurrently
    harness.run()
    assert harness.find_folders("spam") == ["Quarantine"]
