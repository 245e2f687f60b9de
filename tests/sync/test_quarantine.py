from datetime import UTC, datetime, timedelta
from email.message import EmailMessage

import pytest

from imapsort.domain.decisions import Rule
from imapsort.domain.messages import SortState
from tests.support.account_fixture import ANSWERED, FLAGGED, OLD_HAM, OLD_SPAM, SEEN, AccountFixture

SPAM_TEXT = (
    "You have been selected to receive a cash prize of $2,500,000! Send your bank details to claim the funds. "
    "Act now, only a few places remain! Click here to claim your exclusive discount now!"
)


def deliver_spam_text(harness, sender, subject, header=b"", text=SPAM_TEXT):
    harness.mailbox.deliver(
        header + harness.mail.compose(sender, subject, text, "http://click1.offers.example/go?id=1")
    )


def test_new_spam_is_moved_and_nothing_else_changes(any_harness):
    any_harness.deliver_spam("spam", flags=["$Label1"])
    any_harness.deliver_ham("ham")
    before = any_harness.mailbox.take_snapshot()
    any_harness.run()
    after = any_harness.mailbox.take_snapshot()
    assert any_harness.find_folders("spam") == ["Quarantine"]
    assert sorted(after["INBOX"] + after["Quarantine"]) == before["INBOX"]
    assert after["Junk"] == before["Junk"]
    assert "Quarantine" in [name for *_, name in any_harness.mailbox.client.list_sub_folders()]


def test_mail_from_before_the_first_learn_stays(mailbox):
    harness = AccountFixture(mailbox).fill()
    harness.deliver_spam("old")
    harness.learn(limit=80)
    harness.run()
    assert harness.find_folders("old") == ["INBOX"]


@pytest.mark.parametrize("flag", [SEEN, ANSWERED, FLAGGED, "$NotJunk"])
def test_mail_that_the_user_has_handled_stays(any_harness, flag):
    any_harness.deliver_spam("handled", flags=[flag])
    any_harness.run()
    any_harness.mailbox.unflag(*any_harness.locate("handled"), flag)
    any_harness.run()
    assert any_harness.find_folders("handled") == ["INBOX"]


def test_both_junk_keywords_count_as_neither(harness):
    harness.deliver_spam("both", flags=["$Junk", "$NotJunk"])
    harness.run()
    assert harness.find_folders("both") == ["Quarantine"]


def test_snoozed_mail_stays_and_a_date_in_the_future_protects_nothing(harness):
    harness.deliver_spam("snoozed", received_at=datetime.now(UTC) - timedelta(hours=3))
    harness.deliver_ham("from the future", received_at=datetime.now(UTC) + timedelta(days=400))
    harness.deliver_spam("fresh")
    harness.run()
    assert (harness.find_folders("snoozed"), harness.find_folders("fresh")) == (["INBOX"], ["Quarantine"])


def test_a_trusted_word_counts_only_where_a_reader_sees_it(harness):
    harness.settings["trusted_words"] = ("Project Heron",)
    harness.deliver_spam("in the text", "PROJECT\nheron")
    harness.deliver_spam("Project Heron in the subject")
    harness.deliver_spam("hidden", '<span style="display:none">Project Heron</span>')
    harness.deliver_spam("part of a word", "Project Herons")
    harness.run()
    assert harness.get_record("in the text").decision.rule is Rule.TRUSTED_WORD
    assert harness.find_folders("in the text") == harness.find_folders("Project Heron in the subject") == ["INBOX"]
    assert harness.find_folders("hidden") == harness.find_folders("part of a word") == ["Quarantine"]


def test_a_trusted_word_deep_in_mail_that_learn_saw_first_still_counts(harness):
    harness.settings["trusted_words"] = ("Heron",)
    deliver_spam_text(harness, "a@winner.example", "long", text=f"{SPAM_TEXT} " * 100 + "Heron")
    harness.learn()
    harness.run()
    assert harness.get_record("long").decision.rule is Rule.TRUSTED_WORD


def test_senders_are_trusted_unless_the_address_looks_forged(mailbox):
    harness = AccountFixture(mailbox, trusted_senders=("@school.example", "me@home.example")).fill()
    mailbox.deliver(b"From: me@home.example\nTo: Pal <pal@far.example>, me@home.example\n\nHello", "Sent")
    forged = b"Delivered-To: me@home.example\nFrom: me@home.example\nTo: forger@far.example\n\nHello"
    mailbox.deliver(forged, "Sent")
    harness.learn()
    deliver_spam_text(harness, "Head <HEAD@school.example>", "listed")
    deliver_spam_text(harness, "pal@far.example", "written to")
    deliver_spam_text(harness, "me@home.example", "own address")
    deliver_spam_text(harness, "forger@far.example", "forged sent mail")
    deliver_spam_text(harness, '"pal@far.example" <x@evil.example>', "address as name")
    deliver_spam_text(harness, '"boss@bank.example" <pal@far.example>', "other address as name")
    deliver_spam_text(harness, "x@school.example.evil.example", "longer domain")
    deliver_spam_text(
        harness, "pal@far.example", "dmarc", b"Authentication-Results: mx; dmarc=fail header.from=far.example\n"
    )
    harness.run()
    stayed = set(mailbox.fetch_subjects().values())
    moved = {"own address", "forged sent mail", "address as name", "other address as name", "longer domain", "dmarc"}
    assert {"listed", "written to"} <= stayed
    assert set(mailbox.fetch_subjects("Quarantine").values()) == moved


def test_a_blocked_sender_needs_no_training_but_yields_to_a_trusted_word(mailbox):
    harness = AccountFixture(mailbox, blocked_senders=("@spam.example",), trusted_words=("Heron",))
    harness.learn()
    mailbox.deliver(harness.mail.compose("a@spam.example", "blocked", "Hello"))
    mailbox.deliver(harness.mail.compose("a@spam.example", "trusted", "Heron"))
    harness.run()
    assert (harness.find_folders("blocked"), harness.find_folders("trusted")) == (["Quarantine"], ["INBOX"])
    assert harness.get_label("blocked") is None


def test_untrained_it_moves_nothing_and_keeps_learning_until_it_can(mailbox):
    harness = AccountFixture(mailbox)
    mailbox.deliver_many(OLD_HAM[:3], flags=[SEEN])
    mailbox.deliver_many(OLD_SPAM[:3], "Junk")
    state = harness.learn().state
    assert state.ham_needed > 0
    harness.deliver_spam("too early")
    harness.run()
    assert harness.get_record("too early").decision.rule is Rule.UNTRAINED
    harness.move_message("too early", "Junk", source="INBOX")
    mailbox.deliver_many(OLD_HAM[3:], flags=[SEEN])
    mailbox.deliver_many(OLD_SPAM[3:], "Junk")
    harness.run()
    harness.deliver_spam("in time")
    harness.run()
    assert harness.find_folders("in time") == ["Quarantine"]


def test_a_spam_backlog_does_not_open_the_circuit_breaker(harness):
    harness.mailbox.deliver_many(harness.mail.build_spam() for _ in range(60))
    harness.run()
    assert len(harness.mailbox.fetch_uids("Quarantine")) == 60


def test_a_message_read_while_it_is_being_classified_stays(proxied_harness):
    harness, proxy = proxied_harness
    harness.deliver_spam("opened")
    proxy.on_command = lambda command: harness.flag("opened", SEEN) if command.startswith("SELECT") else None
    harness.run()
    assert harness.find_folders("opened") == ["INBOX"]


def build_large_message(subject, text, megabytes=1):
    message = EmailMessage()
    message["From"], message["Subject"] = "Prize Office <claims@winner.example>", subject
    message.add_attachment(bytes(range(256)) * 4096 * megabytes, maintype="image", subtype="png", filename="a.png")
    message.add_attachment(
        f"<p>{text}</p><a href='http://click1.offers.example/go'>Click here</a>", subtype="html", disposition="inline"
    )
    return message.as_bytes()


def test_text_after_a_large_image_is_read_without_the_image(proxied_harness):
    harness, proxy = proxied_harness
    harness.settings["trusted_words"] = ("Héron",)
    harness.mailbox.deliver(build_large_message("spam", SPAM_TEXT))
    harness.mailbox.deliver(build_large_message("trusted", f"{SPAM_TEXT} Héron"))
    proxy.reset_counts()
    harness.run()
    assert (harness.find_folders("spam"), harness.find_folders("trusted")) == (["Quarantine"], ["INBOX"])
    assert proxy.bytes_from_server < 200_000
    assert all("BODY[" not in command and "BODY.PEEK[] " not in command for command in proxy.commands)
    harness.move_message("spam", "INBOX")
    harness.run()
    assert harness.get_record("spam").sort_state is SortState.RESCUED


def test_text_after_a_long_style_sheet_is_read(harness):
    style = "<style>" + ".a{color:red}\n" * 60_000 + "</style>"
    deliver_spam_text(harness, "Prize Office <claims@winner.example>", "styled", text=style + SPAM_TEXT)
    harness.run()
    assert harness.find_folders("styled") == ["Quarantine"]


@pytest.mark.parametrize("shape", ["many parts", "deep nesting", "huge header", "100 MB"])
def test_a_pathological_message_is_classified_and_blocks_nothing(harness, shape):
    head = f"From: a@spam.example\nSubject: {shape}\n"
    part = f"--b\nContent-Type: text/plain\n\n{SPAM_TEXT}\n"
    nested = "".join(f"Content-Type: multipart/mixed; boundary=n{level}x\n\n--n{level}x\n" for level in range(5000))
    bodies = {
        "many parts": lambda: "Content-Type: multipart/mixed; boundary=b\n\n" + part * 10_000,
        "deep nesting": lambda: nested + "\n" + SPAM_TEXT,
        "huge header": lambda: "To: " + "someone@example.org,\n " * 50_000 + f"x@example.org\n\n{SPAM_TEXT}",
        "100 MB": lambda: "\n" + f"{SPAM_TEXT}\r\n" * (100_000_000 // len(SPAM_TEXT)),
    }
    harness.settings["blocked_senders"] = ("a@spam.example",)
    harness.mailbox.deliver((head + bodies[shape]()).encode())
    harness.deliver_spam("next")
    harness.run()
    assert len(harness.mailbox.fetch_uids("Quarantine")) == 2


def test_mail_moved_out_of_junk_between_two_passes_stays(any_harness):
    any_harness.deliver_spam("sign-up code", folder="Junk")
    any_harness.move_message("sign-up code", "INBOX")
    any_harness.run()
    assert any_harness.find_folders("sign-up code") == ["INBOX"]


def test_emptying_junk_overnight_protects_only_mail_that_is_out_of_order(harness):
    harness.run()
    harness.deliver_spam("deleted", folder="Junk")
    harness.mailbox.expunge(*harness.locate("deleted"))
    harness.deliver_spam("spam")
    harness.deliver_spam("rescued", received_at=datetime.now(UTC) - timedelta(minutes=1))
    harness.days_ahead = 0.4
    harness.run()
    assert (harness.find_folders("spam"), harness.find_folders("rescued")) == (["Quarantine"], ["INBOX"])


def test_old_mail_put_into_an_empty_inbox_stays(mailbox):
    harness = AccountFixture(mailbox)
    mailbox.deliver_many(OLD_HAM, "Archive", [SEEN])
    mailbox.deliver_many(OLD_SPAM, "Junk")
    harness.learn()
    harness.deliver_spam("restored", received_at=datetime.now(UTC) - timedelta(days=400))
    harness.deliver_spam("new")
    harness.run()
    assert (harness.find_folders("restored"), harness.find_folders("new")) == (["INBOX"], ["Quarantine"])


def test_not_junk_on_all_mail_does_not_switch_sorting_off(mailbox):
    harness = AccountFixture(mailbox)
    mailbox.deliver_many(OLD_HAM, flags=[SEEN, "$NotJunk"])
    mailbox.deliver_many(OLD_SPAM, "Junk")
    harness.learn()
    harness.deliver_spam("spam", flags=["$NotJunk"])
    harness.run()
    assert harness.find_folders("spam") == ["Quarantine"]
