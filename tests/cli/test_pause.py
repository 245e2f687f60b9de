"""`pause` and `resume`."""

import json
import time

from imapsort.sync.session import lock_account


def test_pause_suspends_moves_but_not_training_until_resume(harness):
    harness.deliver_ham("reported")
    harness.run()
    assert "until you run `imapsort resume`" in harness.run_command("pause").output
    harness.deliver_spam("spam")
    harness.move_message("reported", "Junk")
    assert "Paused" in harness.run_command("run", "--once").output
    assert "Paused" in harness.run_command("status").output
    assert (harness.find_folders("spam"), harness.get_label("reported").spam) == (["INBOX"], True)

    assert "resumed" in harness.run_command("resume").output
    harness.run()
    assert harness.find_folders("spam") == ["Quarantine"]
    assert "was not paused" in harness.run_command("resume").output


def test_timed_pause_ends_by_itself_and_does_not_wait_for_the_lock(harness, monkeypatch):
    monkeypatch.setattr("imapsort.sync.session.LOCK_TIMEOUT_SECONDS", 0)
    start_time = time.time()
    with lock_account(harness.account):
        result = harness.run_command("pause", "--for", "1h30m", "--json")
    assert start_time <= json.loads(result.stdout)["personal"]["paused_until"] - 5400 <= time.time()
    harness.deliver_spam("spam")
    for hours, expected_folder in ((1, "INBOX"), (2, "Quarantine")):
        harness.days_ahead = hours / 24
        harness.run()
        assert harness.find_folders("spam") == [expected_folder]


def test_invalid_duration_is_a_usage_error(harness):
    for duration in ("", "2", "-1h", "0m", "two hours", "3 months"):
        assert harness.run_command("pause", "--for", duration).exit_code == 2
    assert "Paused" not in harness.run_command("status").output
