import importlib.metadata
import json
import os
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import filelock
import pytest

from imapsort.actions.status import build_status, count_events_by_day
from imapsort.domain.events import EventType
from imapsort.policy.labeling import EXPLICIT_HAM
from imapsort.sync.session import get_database_path, lock_account, open_reader
from tests.support.account_fixture import SEEN, AccountFixture
from tests.support.mailbox import Mailbox

CONTROL_CHARACTER_SUBJECT = "=?utf-8?q?[bold_red]Hi[/]_=1B]0;owned=07=1B[2J_=C2=9B31m_=E2=80=AEevil?="


def run_json(harness, *arguments, **keywords):
    result = harness.run_command(*arguments, "--json", **keywords)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture
def quarantined_id(harness):
    """The ID of a quarantined message."""
    harness.deliver_spam("caught")
    harness.deliver_ham("kept")
    (entry,) = run_json(harness, "run", "--once")["personal"]["quarantined"]
    return entry["id"]


def test_dry_run_prints_the_plan_and_changes_nothing(harness):
    harness.deliver_spam("spam")
    mail, state = harness.mailbox.take_snapshot(), get_database_path(harness.account).read_bytes()
    output = harness.run_command("run", "--dry-run").output
    assert "would move 1 message to Quarantine" in output and "      spam  " in output
    assert (harness.mailbox.take_snapshot(), get_database_path(harness.account).read_bytes()) == (mail, state)
    assert "moved 1 message" in harness.run_command("run", "--once").output


def test_dry_run_before_learning_creates_no_state(mailbox):
    harness = AccountFixture(mailbox).fill()
    assert harness.run_command("run", "--dry-run").exit_code == 0
    assert not get_database_path(harness.account).exists()
    assert "imapsort learn" in harness.run_command("status").output


def test_status_and_log_report_decisions_and_corrections(harness, quarantined_id):
    harness.move_message("caught", "INBOX")
    harness.run()
    status = run_json(harness, "status")["personal"]
    assert [status[key] for key in ("service_running", "judged", "caught", "rescued", "in_quarantine")] == [
        False,
        2,
        1,
        1,
        0,
    ]
    assert [entry["what"] for entry in run_json(harness, "log")["personal"]] == ["kept", "quarantined", "rescued"]
    assert f"personal:{quarantined_id}" in harness.run_command("log", "--moves", "--since", "1h").output


def test_explain_and_tokens_print_reasons_and_words(harness, quarantined_id):
    explanation = run_json(harness, "explain", quarantined_id)
    assert "look like spam" in explanation["history"][0]["reason"]
    top_feature = max(explanation["today"]["evidence"], key=lambda item: item["weight"])
    assert (
        top_feature["weight"] > 0
        and top_feature["text"] in harness.run_command("explain", f"personal:{quarantined_id}").output
    )
    words = {item["text"]: item["weight"] for item in run_json(harness, "tokens", "--limit", 500)["personal"]}
    assert words["click"] > 0 > words["thursday"]


@pytest.mark.parametrize("reference", ["999999", "abc", "nobody:1", "9" * 40])
@pytest.mark.parametrize("command", ["explain", "undo"])
def test_invalid_id_is_reported(harness, command, reference):
    result = harness.run_command(command, reference)
    assert result.exit_code == 1 and result.stderr


def test_undo_returns_names_and_labels_the_message(either_server):
    with Mailbox(either_server) as mailbox:
        harness = AccountFixture(mailbox).fill_and_learn()
        harness.deliver_spam("caught")
        harness.run()
        record = harness.get_record("caught")
        output = harness.run_command("undo", record.id).output
        assert f"personal:{record.id} is back in the Inbox" in output
        assert f"caught  {record.sender_name} <{record.sender}>" in output
        harness.run()
        assert (harness.find_folders("caught"), harness.get_label("caught")) == (["INBOX"], EXPLICIT_HAM)


def test_undo_of_a_deleted_message_fails(harness, quarantined_id):
    harness.move_message("caught", "Trash")
    result = harness.run_command("undo", quarantined_id)
    assert result.exit_code == 1 and "Trash" in result.stderr
    assert harness.get_label("caught") is None


def test_bulk_undo_requires_confirmation_and_adds_no_label(harness, quarantined_id):
    assert harness.run_command("undo", "--since", "1h", stdin="n\n").exit_code == 0
    assert "--yes" in harness.run_command("undo", "--since", "1h", stdin="").stderr
    assert harness.find_folders("caught") == ["Quarantine"]
    harness.run_command("undo", "--since", "1h", "--yes")
    harness.run()
    assert harness.find_folders("caught") == ["INBOX"]
    harness.flag("caught", SEEN)
    harness.days_ahead = 3
    harness.learn()
    assert harness.get_label("caught") is None


def test_trust_preserves_comments_and_reports_the_cost(harness):
    config = harness.write_config()
    config.write_text("# my accounts\n" + config.read_text())
    costs = run_json(harness, "trust", "add", "Project Heron", "click", "@School.example")["personal"]
    assert [(cost["spam_let_through"], cost["known_spam"]) for cost in costs] == [(0, 40), (40, 40), (0, 40)]
    assert harness.run_command("trust", "remove", "CLICK").exit_code == 0
    assert harness.run_command("trust", "remove", "click").exit_code == 1
    lists = run_json(harness, "trust", "list")["personal"]
    assert (lists["words"], lists["senders"]) == (["Project Heron"], ["@school.example"])
    assert config.read_text().startswith("# my accounts\n")
    harness.deliver_spam("trusted", "Project Heron")
    harness.run_command("run", "--once")
    assert harness.find_folders("trusted") == ["INBOX"]


def test_sweep_lists_findings_and_moves_only_with_the_option(mailbox):
    harness = AccountFixture(mailbox).fill()
    harness.deliver_spam("overlooked", flags=[SEEN])
    harness.deliver_ham("misfiled", folder="Junk")
    found = run_json(harness, "sweep")["personal"]
    assert [entry["subject"] for entry in found["spam_in_inbox"] + found["wanted_in_junk"]] == [
        "overlooked",
        "misfiled",
    ]
    assert (harness.find_folders("overlooked"), harness.find_folders("misfiled")) == (["INBOX"], ["Junk"])
    assert run_json(harness, "sweep", "--move", "both", "--yes")["personal"]["moved"] == 2
    harness.run()
    assert (harness.find_folders("overlooked"), harness.find_folders("misfiled")) == (["Quarantine"], ["INBOX"])
    assert harness.get_label("overlooked") is harness.get_label("misfiled") is None


def test_classify_reads_files_directories_and_stdin(harness, tmp_path):
    for number in range(1200):
        (tmp_path / f"{number:04}.eml").write_bytes(
            harness.mail.build_spam() if number % 2 else harness.mail.build_ham()
        )
    harness.write_config()
    output = subprocess.run(
        [sys.executable, "-m", "imapsort", "classify", tmp_path], capture_output=True, text=True
    ).stdout
    rows = [line.split("\t") for line in output.splitlines()]
    assert [row[0] for row in rows] == ["ham", "spam"] * 600
    assert rows[-1][2] == str(tmp_path / "1199.eml")
    (piped,) = run_json(harness, "classify", "-", stdin=(tmp_path / "1199.eml").read_bytes())["personal"]
    assert (piped["verdict"], f"{piped['score']:.4f}") == ("spam", rows[-1][1])
    assert "does not exist" in harness.run_command("classify", tmp_path / "missing").stderr


def test_output_contains_no_control_characters_from_mail(harness):
    harness.settings["blocked_senders"] = ("@pest.example",)
    harness.mailbox.deliver(f"From: a@pest.example\nSubject: {CONTROL_CHARACTER_SUBJECT}\n\n\x1b[31m text".encode())
    outputs = [harness.run_command("run", "--once").output]
    (message,) = [record.id for record in harness.get_records() if record.sender == "a@pest.example"]
    for command in (
        ["log"],
        ["log", "--json"],
        ["explain", message],
        ["explain", message, "--json"],
        ["undo", message],
    ):
        outputs.append(harness.run_command(*command).output)
    for output in outputs:
        assert "[bold red]Hi[/]" in output
        assert not set(output) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize(
    ("settings", "cause", "fix"),
    [
        ({"password_command": ("echo", "wrong")}, "refused the password", "password_command"),
        ({"ca_file": None}, "is not trusted", "ca_file"),
        ({"host": "127.0.0.1"}, "is not trusted", "host"),
        ({"ca_file": "/missing.pem"}, "Cannot use the ca_file", "ca_file"),
        ({"junk": "Junkk"}, "is not on the server", "Did you mean 'Junk'"),
        ({"ham_folders": ["Nowhere"]}, "is not on the server", "The folders are"),
        ({"quarantine": "Junk"}, "cannot be the quarantine", "a folder of its own"),
    ],
)
def test_failed_account_is_reported_and_others_continue(harness, config_file, settings, cause, fix):
    config_file.write_text(
        harness.mailbox.build_config_text("broken", **settings) + harness.mailbox.build_config_text()
    )
    harness.deliver_spam("spam")
    result = harness.run_command("run", "--once")
    assert result.exit_code == 1 and cause in result.stderr and fix in result.stderr
    assert "wrong" not in result.output
    assert harness.find_folders("spam") == ["Quarantine"]
    assert cause in harness.run_command("status", "broken").output


def test_unreachable_server_is_reported(mailbox):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = AccountFixture(mailbox, port=closed.getsockname()[1]).run_command("learn")
    assert result.exit_code == 1 and "Cannot connect" in result.stderr


def test_starttls_verifies_the_certificate(mailbox, dovecot, config_file):
    harness = AccountFixture(mailbox, port=dovecot.starttls_port, security="starttls").fill()
    assert "80 wanted and 40 spam" in harness.run_command("learn").output
    for settings, message in (({"ca_file": None}, "is not trusted"), ({"security": "tls"}, 'security = "starttls"')):
        config_file.write_text(mailbox.build_config_text(**harness.settings | settings))
        assert message in harness.run_command("learn").stderr


def test_accounts_are_trained_independently(harness, dovecot, config_file):
    with Mailbox(dovecot) as other:
        config_file.write_text(harness.mailbox.build_config_text() + other.build_config_text("work"))
        learned = run_json(harness, "learn")
    assert (learned["personal"]["spam"], learned["work"]["spam"]) == (40, 0)
    assert "Say which" in harness.run_command("explain", 1).stderr


def test_help_imports_no_large_library_and_every_command_has_examples():
    script = (
        "import sys; from imapsort.cli.main import cli\n"
        "cli.main(['--help'], standalone_mode=False)\n"
        "assert all('imapsort' in cli.get_command(None, name).epilog for name in cli.list_commands(None))\n"
        "assert not {'numpy', 'imapclient', 'flask', 'rich', 'keyring'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("words", "expected"), [("imapsort swe", "sweep"), ("imapsort status per", "personal")])
def test_shell_completion(harness, words, expected):
    harness.write_config()
    variables = {"_IMAPSORT_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    process = subprocess.run(
        [sys.executable, "-m", "imapsort"], env=os.environ | variables, capture_output=True, text=True
    )
    assert process.stdout.split() == [f"plain,{expected}"]


def test_demo_shows_rescue_and_filing(home):
    output = subprocess.run(
        [sys.executable, "-m", "imapsort", "demo"], capture_output=True, text=True, check=True
    ).stdout
    lines = output.splitlines()
    events = [lines[number - 1].split()[3] for number, line in enumerate(lines) if "<news@spokes.example>" in line]
    assert events == ["quarantined:", "rescued:", "kept:"]
    assert "moved 6 messages to Quarantine and kept 4" in output
    assert "filed 1 and kept 1" in output and "filed in Receipts" in output
    assert not (home / "state").exists()


def test_config_option_is_accepted_before_or_after_the_command(harness, tmp_path):
    other = tmp_path / "other.toml"
    other.write_text(harness.mailbox.build_config_text("other"))
    for words in (["--config", other, "trust", "list"], ["trust", "list", "--config", other]):
        assert list(run_json(harness, *words)) == ["other"]


def test_evaluate_replays_an_accounts_own_mail(mailbox):
    harness = AccountFixture(mailbox)
    for minutes in range(150, 0, -1):
        deliver, folder = (harness.deliver_spam, "Junk") if minutes % 3 == 0 else (harness.deliver_ham, "INBOX")
        deliver("", folder=folder, flags=[SEEN], received_at=datetime.now(UTC) - timedelta(minutes=minutes))
    harness.learn()
    scores = harness.write_config().with_name("scores")
    assert harness.run_command("evaluate", "--account", "personal", "--scores", scores).exit_code == 0
    rows = [line.split("\t") for line in scores.read_text().splitlines()][-30:]
    assert [row[0] for row in rows] == [row[2] for row in rows] == ["spam", "ham", "ham"] * 10


def test_non_mail_file_is_rejected_by_name_and_skipped_in_a_directory(harness, tmp_path, caplog):
    raw = harness.mail.build_spam()
    files = {"crlf.eml": raw, "cr.eml": raw.replace(b"\n", b""), "empty": b"", "list.txt": b"eggs", "a.pdf": b"%PDF-1"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    first, second = run_json(harness, "classify", tmp_path)["personal"]
    assert first["score"] == second["score"] and caplog.text.count("Skipped") == 2
    for name in ("empty", "list.txt", "a.pdf"):
        result = harness.run_command("learn", "--from", tmp_path / name, "--as", "wanted", "--account", "personal")
        assert result.exit_code == 1 and name in result.stderr


def test_trust_rejects_a_domain_without_at_sign(harness):
    result = harness.run_command("trust", "add", "school.example")
    assert result.exit_code == 1 and "@school.example" in result.stderr


def test_undo_of_an_unmoved_message_is_not_counted_as_a_rescue(harness, quarantined_id):
    assert "already in" in harness.run_command("undo", harness.get_record("kept").id).output
    assert (harness.get_label("kept"), run_json(harness, "status")["personal"]["rescued"]) == (EXPLICIT_HAM, 0)


def test_version_option_prints_the_package_version():
    output = subprocess.check_output([sys.executable, "-m", "imapsort", "--version"], text=True)
    assert output == f"imapsort, version {importlib.metadata.version('imapsort')}\n"


def test_log_search_matches_sender_subject_and_text(harness):
    harness.mailbox.deliver(harness.mail.compose("Zoë Plumb <office@pipes.example>", "Invoice 17", "The tap is fixed."))
    for number in range(25):
        harness.deliver_ham(f"newer {number}")
    harness.run()
    for text in ("zoe", "PIPES.example", "invoice tap"):
        assert [entry["subject"] for entry in run_json(harness, "log", "--search", text)["personal"]] == ["Invoice 17"]
    assert "Zoë Plumb <office@pipes.example>" in harness.run_command("log", "--search", "plumb").output
    assert "nothing matches" in harness.run_command("log", "--search", "invoice %").output


@pytest.mark.parametrize("option", ["--dry-run", "--once"])
def test_run_summarizes_a_backlog(harness, monkeypatch, option):
    monkeypatch.setattr("imapsort.cli.sorting.MAX_LISTED_ENTRIES", 2)
    for number in range(7):
        harness.deliver_spam(f"spam {number}")
    output = harness.run_command("run", option).output
    assert "7 messages to Quarantine" in output and "And 5 more" in output
    assert output.count("      spam ") == 2


def test_lock_timeout_is_reported_without_a_second_wait(harness, monkeypatch):
    timeouts, acquire = [], filelock.BaseFileLock.acquire

    def record_timeout(lock, timeout=None, **options):
        timeouts.append(timeout)
        return acquire(lock, timeout, **options)

    monkeypatch.setattr("imapsort.sync.session.LOCK_TIMEOUT_SECONDS", 0.05)
    harness.write_config()
    with lock_account(harness.account):
        monkeypatch.setattr(filelock.BaseFileLock, "acquire", record_timeout)
        result = harness.run_command("run", "--once")
    assert result.exit_code == 1 and "Timed out" in result.stderr
    assert timeouts == [0.05, 0]


def test_staged_batch_is_shown_with_its_commands(harness):
    harness.move_uids("INBOX", harness.mailbox.fetch_uids()[:40], "Junk")
    for command in (["run", "--once"], ["status"], ["learn"], ["doctor"]):
        output = harness.run_command(*command).output
        assert "imapsort batch accept personal:1" in output and "imapsort batch discard personal:1" in output
    assert harness.run_command("batch", "discard", "personal:1").exit_code == 0
    assert run_json(harness, "status")["personal"]["batches"] == []


def test_filing_appears_in_dry_run_log_status_and_undo(harness):
    harness.run_command("folders", "add", "Receipts", "--preset", "receipts")
    harness.mailbox.deliver(harness.mail.build_receipt(1))
    assert "would file in Receipts" in harness.run_command("run", "--dry-run").output
    (entry,) = run_json(harness, "run", "--once")["personal"]["filed"]
    assert (entry["target_folder"], harness.find_folders(entry["subject"])) == ("Receipts", ["Receipts"])
    assert "filed in Receipts" in harness.run_command("log", "--moves").output
    assert "0 caught, 1 filed of 1 judged" in harness.run_command("status").output
    assert "is back in the Inbox" in harness.run_command("undo", entry["id"]).output
    assert harness.find_folders(entry["subject"]) == ["INBOX"]


def test_daily_counts_sum_to_the_status_counts(harness, quarantined_id):
    with open_reader(harness.account) as session:
        (event, *_) = session.events.list_events([EventType.QUARANTINED])
        totals = []
        for hours in range(28 * 24, 31 * 24, 5):
            session.clock = lambda hours=hours: event.at + hours * 3600
            totals.append(build_status(session, service_running=False).caught)
            assert sum(day.caught for day in count_events_by_day(session)) == totals[-1]
    assert (totals[0], totals[-1]) == (1, 0)


def test_unexpected_exception_prints_no_message_text():
    script = "import sys, imapsort.cli.main as main\nmain.cli = lambda **_: int(sys.argv[1])\nmain.main()"
    process = subprocess.run([sys.executable, "-c", script, "Private subject"], capture_output=True, text=True)
    assert process.returncode == 1 and "ValueError" in process.stderr and "Private" not in process.stderr
