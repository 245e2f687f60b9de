"""A rescue needs evidence, the latest move wins, and moving a message back cancels the move."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from imapsort.domain.decisions import Rule
from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM, INFERRED_HAM, INFERRED_SPAM, WEAK_SPAM
from imapsort.sync.session import open_writer
from tests.support.account_fixture import DELETED, FLAGGED, SEEN


def get_correction_counts(harness):
    status = json.loads(harness.run_command("status", "--json").stdout)["personal"]
    return status["rescued"], status["missed"]


@pytest.mark.parametrize("flags", [[], [SEEN]], ids=["unread", "read"])
@pytest.mark.parametrize(
    ("origin", "destination"),
    [("Junk", "INBOX"), ("Quarantine", "Archive"), ("Quarantine", "Junk"), ("INBOX", "Junk"), ("INBOX", "Quarantine")],
)
def test_moving_back_restores_the_label_and_the_counts(harness, origin, destination, flags):
    if origin == "INBOX":
        harness.deliver_ham("moved")
    else:
        harness.deliver_spam("moved", folder="Junk" if origin == "Junk" else "INBOX")
    harness.run()
    harness.flag("moved", "$Label1", *flags)
    examples = harness.get_examples()

    harness.move_message("moved", destination, source=origin)
    harness.run()
    assert harness.get_examples() != examples
    harness.move_message("moved", origin, source=destination)
    harness.run()

    assert harness.get_examples() == examples
    assert harness.find_folders("moved") == [origin]
    assert get_correction_counts(harness) == (0, 0)


def test_latest_move_wins_even_if_the_message_is_unread(any_harness):
    any_harness.deliver_spam("spam")
    any_harness.run()
    for target, label in (("INBOX", EXPLICIT_HAM), ("Junk", EXPLICIT_SPAM), ("Archive", EXPLICIT_HAM)):
        any_harness.move_message("spam", target)
        any_harness.run()
        assert any_harness.get_label("spam") == label


def test_junking_overrides_a_flag_and_unflagging_reverts_it(any_harness):
    for subject in ("junked", "unflagged"):
        any_harness.deliver_ham(subject, flags=[FLAGGED])
    any_harness.run()
    assert any_harness.get_label("junked") == any_harness.get_label("unflagged") == EXPLICIT_HAM
    any_harness.move_message("junked", "Junk")
    any_harness.mailbox.unflag(*any_harness.locate("unflagged"), FLAGGED)
    any_harness.run()
    assert (any_harness.get_label("junked"), any_harness.get_label("unflagged")) == (INFERRED_SPAM, None)


def test_undeleting_the_source_reverts_a_report(any_harness):
    any_harness.deliver_ham("ham")
    any_harness.run()
    folder, uid = any_harness.locate("ham")
    junk_uid = any_harness.mailbox.copy(folder, uid, "Junk")
    any_harness.mailbox.flag(folder, uid, DELETED)
    any_harness.run()
    assert any_harness.get_label("ham") == INFERRED_SPAM
    any_harness.mailbox.unflag(folder, uid, DELETED)
    any_harness.mailbox.expunge("Junk", junk_uid)
    any_harness.run()
    assert any_harness.get_label("ham") is None


@pytest.mark.parametrize(("days_later", "label"), [(0, EXPLICIT_HAM), (1, None)])
def test_copy_is_a_rescue_only_if_its_source_goes_soon(any_harness, days_later, label):
    any_harness.deliver_spam("spam")
    any_harness.run()
    source = any_harness.locate("spam", "Quarantine")
    any_harness.mailbox.copy(*source, "INBOX")
    any_harness.run()
    assert (any_harness.find_folders("spam"), any_harness.get_label("spam")) == (["INBOX", "Quarantine"], None)

    any_harness.days_ahead = days_later
    any_harness.mailbox.expunge(*source)
    any_harness.run()
    assert (any_harness.find_folders("spam"), any_harness.get_label("spam")) == (["INBOX"], label)


@pytest.mark.parametrize("ham_folder", ["INBOX", "Archive"])
def test_delivery_to_both_sides_teaches_nothing_when_junk_expires(any_harness, ham_folder):
    raw = any_harness.build_spam("both")
    for folder in ("Junk", ham_folder):
        any_harness.mailbox.deliver(raw, folder, [SEEN])
    any_harness.run()
    any_harness.mailbox.expunge(*any_harness.locate("both", "Junk"))
    any_harness.run()
    any_harness.days_ahead = 3
    any_harness.learn()
    assert (any_harness.find_folders("both"), any_harness.get_label("both")) == ([ham_folder], None)


@pytest.mark.parametrize("expires_first", [False, True])
def test_second_delivery_is_not_a_rescue(any_harness, expires_first):
    raw = any_harness.build_spam("twice")
    junk_uid = any_harness.mailbox.deliver(raw, "Junk", received_at=datetime.now(UTC) - timedelta(minutes=1))
    any_harness.run()
    steps = [lambda: any_harness.mailbox.deliver(raw), lambda: any_harness.mailbox.expunge("Junk", junk_uid)]
    for step in reversed(steps) if expires_first else steps:
        step()
        any_harness.run()
    assert any_harness.get_label("twice") == INFERRED_SPAM
    assert get_correction_counts(any_harness) == (0, 0)


def test_restoring_from_trash_is_a_rescue(harness):
    harness.deliver_spam("spam")
    harness.run()
    for target in ("Trash", "INBOX"):
        harness.move_message("spam", target)
        harness.run()
    assert (harness.find_folders("spam"), harness.get_label("spam")) == (["INBOX"], EXPLICIT_HAM)


@pytest.mark.parametrize("trash", ["Papirkurv", "Roskakori", "Kuka"])
def test_deleting_into_a_localized_trash_teaches_nothing(harness, trash):
    harness.deliver_spam("spam")
    harness.run()
    examples = harness.get_examples()
    harness.move_message("spam", trash, source="Quarantine")
    harness.run()
    assert harness.get_examples() == examples


def test_spam_opened_before_a_pass_is_logged_and_causes_no_hold(harness):
    harness.mailbox.deliver_many([harness.build_spam() for _ in range(32)], flags=[SEEN])
    assert [record.decision.rule for _, record in harness.run().events] == [Rule.HANDLED] * 32
    harness.days_ahead = 3
    assert not harness.run().state.circuit_breaker_open
    harness.deliver_spam("next")
    harness.run()
    assert harness.find_folders("next") == ["Quarantine"]


def keep_mail_that_later_scores_as_spam(harness, *, has_known_senders):
    def deliver(prefix, subject, text, folder, flags=()):
        raws = [harness.mail.compose(f"{prefix}{index}@club.example", subject, text) for index in range(6)]
        return harness.mailbox.deliver_many(raws, folder, flags)

    if has_known_senders:
        deliver("kept", "Lunch", "We are thinking of lunch at one.", "Archive", [SEEN])
    text = "The regatta committee has published the tide tables and the mooring plan for the harbour."
    kept_uids = deliver("kept", "Regatta", text, "INBOX")
    harness.run()
    for uid in kept_uids:
        harness.mailbox.flag("INBOX", uid, SEEN)
    for prefix in ("junked", "also.junked", "spam"):
        deliver(prefix, "Regatta", text, "Junk")
    harness.days_ahead = 3
    return kept_uids


def test_missed_spam_that_was_read_and_kept_causes_no_hold(harness):
    keep_mail_that_later_scores_as_spam(harness, has_known_senders=False)
    state = harness.run().state
    assert (state.circuit_breaker_open, state.ham) == (False, 80)


@pytest.mark.parametrize("remedy", ["junk", "flag", "delete"])
def test_hold_ends_when_its_cause_does(harness, remedy):
    kept_uids = keep_mail_that_later_scores_as_spam(harness, has_known_senders=True)
    assert harness.run().state.circuit_breaker_open
    harness.deliver_spam("held")
    harness.run()
    assert (harness.find_folders("held"), harness.get_record("held").decision.rule) == (["INBOX"], Rule.HELD)
    assert "on hold" in harness.run_command("status").stdout

    if remedy == "flag":
        for uid in kept_uids:
            harness.mailbox.flag("INBOX", uid, FLAGGED)
    else:
        harness.move_uids("INBOX", kept_uids, "Junk" if remedy == "junk" else "Trash")
    harness.deliver_spam("moved")
    assert not harness.run().state.circuit_breaker_open
    assert harness.find_folders("moved") == ["Quarantine"]


def test_borderline_mail_deleted_unread_is_weak_spam_until_it_is_restored(harness):
    senders = {"borderline": "a@one.example", "clear": "b@two.example", "read": "c@three.example"}
    for subject, sender in (senders | {"known sender": "dad@family.example"}).items():
        harness.mailbox.deliver(harness.mail.compose(sender, subject, "Could we move the review to Thursday?"))
    harness.run()
    # No sample text is certain to score just below the threshold, so the stored decisions are set directly.
    with open_writer(harness.account) as session:
        for subject in ("borderline", "read", "known sender"):
            record = harness.get_record(subject)
            decision = replace(record.decision, rule=Rule.LOW_SCORE, score=record.decision.threshold - 0.1)
            session.save(replace(record, decision=decision))
    harness.flag("read", SEEN)
    harness.run()
    examples = harness.get_examples()

    harness.move_uids("INBOX", harness.mailbox.fetch_uids()[-4:], "Trash")
    harness.run()
    assert [example for example in harness.get_examples() if example not in examples] == [("borderline", WEAK_SPAM)]
    harness.move_message("borderline", "INBOX")
    harness.run()
    assert harness.get_examples() == examples


@pytest.mark.parametrize(
    ("target", "advice"), [("Trash", "move spam to Junk instead"), ("Junk", "caught only 0 of 12")]
)
def test_status_explains_why_spam_gets_through(harness, target, advice):
    text = "Could we move the review to Thursday?"
    uids = harness.mailbox.deliver_many(
        harness.mail.compose(f"a@site{index}.example", "Hello", text) for index in range(12)
    )
    harness.run()
    for uid in uids:
        harness.mailbox.move("INBOX", uid, target)
        if uid % 4 == 0:
            harness.run()
    harness.run()
    assert advice in " ".join(harness.run_command("status").stdout.split())


def test_append_to_junk_without_the_original_date_cancels_a_rescue(any_harness):
    raw = any_harness.build_spam("spam")
    any_harness.mailbox.deliver(raw, "Junk", received_at=datetime.now(UTC) - timedelta(minutes=1))
    any_harness.run()
    any_harness.move_message("spam", "INBOX")
    any_harness.run()
    any_harness.mailbox.deliver(raw, "Junk")
    any_harness.run()
    any_harness.mailbox.expunge(*any_harness.locate("spam", "INBOX"))
    any_harness.run()
    assert any_harness.get_label("spam") == INFERRED_SPAM


def test_moving_unread_mail_back_from_the_archive_removes_its_label(harness):
    harness.deliver_ham("ham")
    harness.run()
    for target, label in (("Archive", INFERRED_HAM), ("INBOX", None), ("Archive", INFERRED_HAM)):
        harness.move_message("ham", target)
        harness.run()
        assert harness.get_label("ham") == label


def test_archiving_a_second_delivery_does_not_rescue_confirmed_spam(harness):
    raw = harness.build_spam("twice")
    harness.mailbox.deliver(raw, received_at=datetime.now(UTC) - timedelta(seconds=20))
    harness.run()
    for target in ("Junk", "Trash"):
        harness.move_message("twice", target)
        harness.run()
    harness.mailbox.deliver(raw)
    harness.run()
    harness.move_message("twice", "Archive", source="INBOX")
    harness.run()
    assert harness.get_label("twice") == EXPLICIT_SPAM
