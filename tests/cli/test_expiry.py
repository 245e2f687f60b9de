"""quarantine_days."""

from datetime import UTC, datetime, timedelta

from imapsort.actions.maintenance import run_full_pass
from imapsort.sync.engine import open_connection, start_sync_pass
from imapsort.sync.session import open_writer
from tests.support.account_fixture import FLAGGED


def run_pass_on_day(harness, day):
    harness.days_ahead = day
    with (
        open_writer(harness.account, clock=harness.get_time) as session,
        open_connection(harness.account) as connection,
    ):
        return run_full_pass(start_sync_pass(session, connection))


def test_expiry_is_off_by_default(harness):
    harness.mailbox.create("Trash")
    harness.deliver_spam("spam")
    for day in (0, 1000):
        run_pass_on_day(harness, day)
    assert harness.find_folders("spam") == ["Quarantine"]


def test_age_is_counted_from_the_move_and_expiry_adds_no_label(any_harness):
    harness = any_harness
    harness.mailbox.create("Trash")
    harness.deliver_spam("old")
    run_pass_on_day(harness, 0)
    harness.deliver_spam("new")
    run_pass_on_day(harness, 20)
    harness.settings["quarantine_days"] = 30
    run_pass_on_day(harness, 29)
    assert harness.find_folders("old") == ["Quarantine"]
    examples = harness.get_examples()

    run_pass_on_day(harness, 31)
    run_pass_on_day(harness, 32)

    assert (harness.find_folders("old"), harness.find_folders("new")) == (["Trash"], ["Quarantine"])
    assert harness.get_examples() == examples
    assert "moved to Trash" in harness.run_command("log").output


def test_dry_run_reports_expiry_and_run_performs_it(harness):
    harness.mailbox.create("Trash")
    harness.deliver_spam("spam")
    run_pass_on_day(harness, -3)
    harness.settings["quarantine_days"] = 2
    assert "would move 1 old message from quarantine to Trash" in harness.run_command("run", "--dry-run").output
    assert harness.find_folders("spam") == ["Quarantine"]
    assert "moved 1 old message from quarantine to Trash" in harness.run_command("run", "--once").output
    assert harness.find_folders("spam") == ["Trash"]


def test_old_mail_that_the_user_adds_gets_the_full_period(harness):
    harness.mailbox.create("Trash")
    harness.settings["quarantine_days"] = 30
    run_pass_on_day(harness, 0)
    harness.deliver_spam("added", folder="Quarantine", received_at=datetime.now(UTC) - timedelta(days=400))
    for day, expected_folder in ((1, "Quarantine"), (30, "Quarantine"), (32, "Trash")):
        run_pass_on_day(harness, day)
        assert harness.find_folders("added") == [expected_folder]


def test_flagged_and_staged_mail_never_expires(harness):
    harness.mailbox.create("Trash")
    harness.settings["quarantine_days"] = 1
    harness.deliver_spam("flagged")
    harness.deliver_spam("plain")
    run_pass_on_day(harness, 0)
    harness.flag("flagged", FLAGGED)
    harness.move_uids("INBOX", harness.mailbox.fetch_uids()[:40], "Quarantine")
    assert run_pass_on_day(harness, 0).batches
    run_pass_on_day(harness, 5)
    assert list(harness.mailbox.fetch_subjects("Trash").values()) == ["plain"]


def test_nothing_expires_without_trash_or_during_a_pause(harness):
    harness.settings["quarantine_days"] = 1
    harness.deliver_spam("spam")
    run_pass_on_day(harness, 0)
    assert "no Trash folder" in run_pass_on_day(harness, 5).state.last_error
    harness.mailbox.create("Trash")
    harness.run_command("pause")
    assert run_pass_on_day(harness, 6).state.last_error == ""
    assert harness.find_folders("spam") == ["Quarantine"]
