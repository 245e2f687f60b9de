"""Server limitations, failed commands and damaged state."""

import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from imapsort.errors import ImapsortError, TransientError
from imapsort.policy.labeling import EXPLICIT_HAM, INFERRED_SPAM, WEAK_SPAM
from imapsort.storage.integrity import is_database_damaged
from imapsort.sync.engine import open_sync_pass
from imapsort.sync.session import get_database_path, open_reader
from tests.support.account_fixture import DELETED, OLD_HAM, OLD_SPAM, SEEN, AccountFixture
from tests.support.dovecot import WITHOUT_MOVE, Dovecot
from tests.support.mailbox import Mailbox
from tests.support.proxy import Fault, Proxy, StubResponse


def test_without_move_only_exact_uids_are_expunged(copy_fallback_harness):
    harness, proxy = copy_fallback_harness
    harness.deliver_ham("deleted elsewhere", flags=[DELETED])
    harness.deliver_spam("spam")
    _, uid = harness.locate("spam")
    harness.run()
    write_commands = [
        command for command in proxy.commands if re.match(r"(UID )?(MOVE|COPY|STORE|EXPUNGE|CLOSE)", command)
    ]
    assert write_commands == [
        f'UID COPY {uid} "Quarantine"',
        rf"UID STORE {uid} +FLAGS.SILENT (\Deleted)",
        f"UID EXPUNGE {uid}",
    ]
    assert (harness.find_folders("spam"), harness.find_folders("deleted elsewhere")) == (["Quarantine"], ["INBOX"])


def test_server_without_move_and_uidplus_is_an_error():
    with Dovecot("IMAP4rev1 LITERAL+") as server, Mailbox(server) as mailbox:
        harness = AccountFixture(mailbox).fill_and_learn()
        harness.deliver_spam("spam")
        result = harness.run_command("run", "--once")
        assert result.exit_code == 1 and "neither MOVE nor UIDPLUS" in result.stderr
        assert harness.find_folders("spam") == ["INBOX"]


def test_rejected_move_is_reported_and_retried(proxied_harness):
    harness, proxy = proxied_harness
    harness.deliver_spam("spam")
    proxy.on_command = lambda command: StubResponse("NO Not now") if re.match("UID (COPY|MOVE)", command) else None
    assert "Not now" in harness.run().state.last_error
    assert harness.find_folders("spam") == ["INBOX"]
    proxy.on_command = None
    assert not harness.run().state.last_error
    assert harness.find_folders("spam") == ["Quarantine"]


def test_partially_failed_move_is_completed(harness, proxy):
    harness.settings["port"] = proxy.port
    harness.deliver_spam("first")
    harness.deliver_spam("second")

    def move_first_message(command):
        if command.startswith("UID MOVE"):
            proxy.on_command = None
            harness.move_message("first", "Quarantine")
            return StubResponse("NO Some messages could not be moved")
        return None

    proxy.on_command = move_first_message
    harness.run()
    assert harness.find_folders("first") == harness.find_folders("second") == ["Quarantine"]
    assert harness.get_label("first") is None


def test_move_over_quota_is_retried_once_space_is_free():
    max_message_count = len(OLD_HAM) + len(OLD_SPAM) + 1
    with Dovecot(WITHOUT_MOVE, quota=f"messages={max_message_count}") as server, Mailbox(server) as mailbox:
        harness = AccountFixture(mailbox).fill_and_learn()
        harness.deliver_spam("spam")
        assert "Free some space" in harness.run().state.last_error
        assert harness.find_folders("spam") == ["INBOX"]
        mailbox.expunge("Junk", 1)
        harness.run()
        assert harness.find_folders("spam") == ["Quarantine"]


def test_full_disk_postpones_all_moves(any_harness):
    any_harness.mailbox.deliver_many(any_harness.mail.build_spam() for _ in range(100))
    with pytest.raises(TransientError, match="disk"), open_sync_pass(any_harness.account) as sync:
        # From here on SQLite fails just as it does on a full disk.
        sync.session.database.executescript("PRAGMA incremental_vacuum; PRAGMA max_page_count = 1")
        sync.sort()
    assert any_harness.mailbox.fetch_uids("Quarantine") == []
    any_harness.run()
    assert len(any_harness.mailbox.fetch_uids("Quarantine")) == 100


def test_shared_or_missing_message_id_is_not_an_identity(any_harness):
    def build_without_id(subject):
        return re.sub(rb"(Message-ID|Received): .*\n", b"", any_harness.mail.build_spam(subject))

    any_harness.settings["blocked_senders"] = ("@deals.example", "@winner.example", "@pest.example")
    shared_header = b"Message-ID: <same@example.org>\r\nFrom: a@pest.example\r\nSubject: same\r\n\r\n"
    any_harness.mailbox.deliver(shared_header + b"One text")
    any_harness.run()
    any_harness.move_message("same", "INBOX")
    any_harness.mailbox.deliver(shared_header + b"Another text")
    any_harness.mailbox.deliver(build_without_id("no id"))
    any_harness.run()
    assert any_harness.find_folders("same") == ["INBOX", "Quarantine"]
    assert any_harness.mailbox.take_snapshot()["INBOX"].count((shared_header + b"One text", frozenset())) == 1
    any_harness.move_message("no id", "INBOX", source="Quarantine")
    any_harness.run()
    assert any_harness.get_label("no id") == EXPLICIT_HAM


def test_identical_copies_move_together_and_a_rescue_protects_them_all(any_harness):
    raw = any_harness.mail.build_spam("twice")
    any_harness.mailbox.deliver_many([raw, raw])
    any_harness.run()
    assert any_harness.find_folders("twice") == ["Quarantine"] * 2
    for folder, uid in any_harness.mailbox.find("twice"):
        any_harness.mailbox.move(folder, uid, "INBOX")
        any_harness.run()
    assert any_harness.find_folders("twice") == ["INBOX"] * 2


def test_new_uidvalidity_moves_only_new_mail_and_changes_no_label(any_harness):
    any_harness.deliver_spam("rescued")
    any_harness.deliver_spam("caught")
    any_harness.run()
    any_harness.move_message("rescued", "INBOX")
    any_harness.run()
    examples = any_harness.get_examples()
    any_harness.deliver_spam("new")
    for folder in ("INBOX", "Junk", "Quarantine"):
        any_harness.mailbox.reset_uidvalidity(folder)
    any_harness.run()
    assert sorted(any_harness.mailbox.fetch_subjects("Quarantine").values()) == ["caught", "new"]
    assert any_harness.get_examples() == examples


def test_new_uidvalidity_does_not_move_untracked_old_mail(mailbox):
    harness = AccountFixture(mailbox).fill()
    harness.deliver_spam("old")
    harness.learn(limit=80)
    mailbox.reset_uidvalidity()
    harness.deliver_spam("new", received_at=datetime.now(UTC) + timedelta(seconds=2))
    harness.run()
    assert (harness.find_folders("old"), harness.find_folders("new")) == (["INBOX"], ["Quarantine"])


@pytest.mark.parametrize("capabilities", [None, "IMAP4rev1 LITERAL+ UIDPLUS"])
def test_folders_under_an_inbox_prefix_with_or_without_namespace(capabilities):
    with (
        Dovecot(capabilities, prefix="INBOX.", junk="Junk Email", junk_attribute=False) as server,
        Mailbox(server) as mailbox,
    ):
        harness = AccountFixture(mailbox, quarantine="Спам?/R&D").fill_and_learn("INBOX.Junk Email")
        harness.deliver_spam("spam")
        assert harness.run().junk_folders == ["INBOX.Junk Email"]
        assert harness.find_folders("spam") == ["INBOX.Спам?.R&D"]


def test_configured_folder_names_match_in_any_case_and_with_slashes(mailbox):
    harness = AccountFixture(mailbox, junk="indésirables", ham_folders=("inbox", 'projects/a"b')).fill("Indésirables")
    for folder in ('Projects.a"b', "007", "NIL"):
        harness.deliver_ham(folder, folder=folder)
    mailbox.client.create_folder("todo[1")
    state = harness.learn().state
    assert (state.ham, state.spam) == (81, 40)


def test_malformed_folder_name_does_not_hide_other_folders(mailbox, proxy):
    harness = AccountFixture(mailbox, port=proxy.port).fill()
    extra = b'* LIST () "." "R&D"\r\n* LIST () "." "Caf\xc3\xa9"\r\n'
    proxy.rewrite = lambda line: extra + line if line.startswith(b"* LIST") and b"INBOX" in line else line
    assert harness.learn().state.spam == 40


def test_server_that_requires_id_and_omits_uidnext(mailbox, proxy):
    def require_id(command):
        has_sent_id = any(earlier.startswith("ID ") for earlier in proxy.commands)
        return (
            StubResponse("NO Unsafe Login") if command.startswith(("EXAMINE", "SELECT")) and not has_sent_id else None
        )

    proxy.on_command = require_id
    proxy.rewrite = lambda line: b"" if b"[UIDNEXT" in line else line
    harness = AccountFixture(mailbox, port=proxy.port).fill_and_learn()
    harness.deliver_spam("spam")
    harness.run()
    assert harness.find_folders("spam") == ["Quarantine"]


@pytest.mark.parametrize(
    ("capability", "item", "id_template"),
    [(b"OBJECTID", b"EMAILID", rb"(7\1)"), (b"X-GM-EXT-1", b"X-GM-MSGID", rb"7\1")],
)
def test_server_side_id_is_the_identity(mailbox, proxy, capability, item, id_template):
    """Dovecot has neither, so the proxy derives one from each message's size."""

    def add_server_id(line):
        if line.startswith(b"* CAPABILITY"):
            return line.rstrip() + b" %b\r\n" % capability
        return re.sub(rb"RFC822.SIZE (\d+)", rb"\g<0> %b %b" % (item, id_template), line)

    proxy.rewrite, proxy.rewrite_command = add_server_id, lambda line: line.replace(b" " + item, b"")
    harness = AccountFixture(mailbox, port=proxy.port, blocked_senders=("@pest.example",))
    harness.learn()
    raw = b"From: a@pest.example\r\nSubject: pest\r\n\r\nHello\r\n"
    mailbox.deliver(raw)
    harness.run()
    harness.move_message("pest", "INBOX")
    proxy.reset_counts()
    harness.run()
    assert (harness.get_record("pest").identity, harness.get_label("pest")) == (f"7{len(raw)}", EXPLICIT_HAM)
    assert not [command for command in proxy.commands if "BODY" in command]


def test_message_with_unknown_charset_is_classified(harness):
    harness.mailbox.deliver(harness.mail.build_spam("odd").replace(b'charset="utf-8"', b'charset="x-klingon"'))
    harness.run()
    assert harness.find_folders("odd") == ["Quarantine"]


@pytest.mark.parametrize("failure", [StubResponse("NO [UNAVAILABLE] UID FETCH Server error"), Fault.DISCONNECT_BEFORE])
def test_unreadable_message_does_not_block_others(proxied_harness, failure):
    harness, proxy = proxied_harness
    for subject in ("first", "unreadable", "last"):
        harness.deliver_spam(subject)
    _, unreadable_uid = harness.locate("unreadable")

    def reject_fetch(command):
        if command.startswith("UID FETCH") and "BODY" in command:
            ranges = [[int(end) for end in part.split(":")] for part in command.split()[2].split(",")]
            return failure if any(ends[0] <= unreadable_uid <= ends[-1] for ends in ranges) else None
        return None

    proxy.on_command = reject_fetch
    harness.run()
    assert sorted(harness.mailbox.fetch_subjects("Quarantine").values()) == ["first", "last"]
    proxy.reset_counts()
    harness.days_ahead = 0.1
    harness.run()
    assert not [command for command in proxy.commands if "BODY" in command]
    proxy.on_command, harness.days_ahead = None, 1
    harness.run()
    assert harness.find_folders("unreadable") == ["Quarantine"]


def test_unsolicited_fetch_is_not_attributed_to_another_message(proxied_harness):
    harness, proxy = proxied_harness
    harness.deliver_spam("spam")
    unsolicited = b"* %d FETCH (FLAGS (\\Flagged \\Seen))\r\n" % harness.locate("spam")[1]
    proxy.rewrite = lambda line: unsolicited + line if b" OK Fetch completed" in line else line
    harness.run()
    assert harness.find_folders("spam") == ["Quarantine"]


def test_idle_pass_over_200_000_messages_transfers_under_10_kb(either_server):
    with Mailbox(either_server) as mailbox, Proxy(either_server) as proxy:
        mailbox.fill_on_disk(200_000)
        harness = AccountFixture(mailbox, port=proxy.port).fill()
        harness.learn(limit=80)
        harness.deliver_spam("spam")
        harness.run()
        assert list(mailbox.fetch_subjects("Quarantine").values()) == ["spam"]
        proxy.reset_counts()
        harness.run()
        assert proxy.bytes_from_client + proxy.bytes_from_server < 10_000
        assert max(map(len, proxy.commands)) < 1000


def test_sparse_uid_sets_keep_commands_under_1000_bytes(proxied_harness):
    harness, proxy = proxied_harness
    harness.mailbox.deliver_many(
        build() for _ in range(400) for build in (harness.mail.build_spam, harness.mail.build_ham)
    )
    harness.run()
    assert len(harness.mailbox.fetch_uids("Quarantine")) == 400
    assert max(map(len, proxy.commands)) < 1000


def test_throttling_error_has_the_suggested_backoff(proxied_harness):
    harness, proxy = proxied_harness
    throttled = StubResponse("BAD Request is throttled. Suggested Backoff Time: 240000 milliseconds")
    proxy.on_command = lambda command: throttled if command.startswith("STATUS") else None
    with pytest.raises(TransientError) as raised:
        harness.run()
    assert raised.value.retry_after == 240


def test_lost_database_does_not_requarantine_a_rescue(harness):
    for subject in ("rescued", "caught"):
        harness.deliver_spam(subject)
    harness.run()
    harness.move_message("rescued", "INBOX")
    get_database_path(harness.account).unlink()
    harness.run()
    assert (harness.find_folders("rescued"), harness.get_label("caught")) == (["INBOX"], WEAK_SPAM)
    harness.move_message("caught", "INBOX")
    harness.run()
    assert (harness.find_folders("caught"), harness.get_label("caught")) == (["INBOX"], EXPLICIT_HAM)


def test_damaged_database_error_names_the_recovery_command(harness):
    path = get_database_path(harness.account)
    path.write_bytes(path.read_bytes()[:5000] + b"\xff" * 50_000)
    harness.deliver_spam("old by now")
    result = harness.run_command("run", "--once")
    assert result.exit_code == 1 and "imapsort learn --start-over" in result.stderr
    assert harness.run_command("learn", "--start-over").exit_code == 0
    assert harness.run_command("run", "--once").exit_code == 0
    assert harness.find_folders("old by now") == ["INBOX"] and list(path.parent.glob("*.old"))


def test_invalid_byte_in_a_stored_subject_is_reported_without_the_subject(harness):
    harness.deliver_spam("private subject")
    harness.learn()
    with closing(sqlite3.connect(get_database_path(harness.account), autocommit=True)) as database:
        database.execute("UPDATE messages SET subject = subject || CAST(x'ff' AS TEXT) WHERE subject LIKE 'private%'")
    result = harness.run_command("run", "--once")
    assert result.exit_code == 1 and "imapsort learn --start-over" in result.stderr
    assert "private" not in result.output


def test_database_after_ordinary_use_is_not_reported_as_damaged(harness):
    harness.mailbox.deliver_many([harness.mail.build_ham() for _ in range(10)], "Projects", [SEEN])
    harness.mailbox.deliver(harness.mail.compose("me@home.example", "sent", "Hello"), "Sent")
    harness.settings["sort_folders"] = ("Projects",)
    harness.deliver_spam("rescued")
    harness.run()
    harness.move_message("rescued", "INBOX")
    harness.run()
    with open_reader(harness.account) as session:
        assert not is_database_damaged(session.database)


def test_damaged_model_is_rebuilt_from_the_examples(harness):
    with sqlite3.connect(get_database_path(harness.account)) as database:
        database.execute("UPDATE model SET packed = substr(packed, 1, 500)")
    database.close()
    harness.deliver_spam("spam")
    harness.run()
    assert harness.find_folders("spam") == ["Quarantine"]


def test_database_from_a_newer_release_is_rejected_unmodified(harness):
    path = get_database_path(harness.account)
    database = sqlite3.connect(path)
    database.execute("PRAGMA user_version = 999")
    database.close()
    before = path.read_bytes()
    for command in (["run", "--once"], ["run", "--dry-run"], ["learn"], ["status"]):
        result = harness.run_command(*command)
        assert result.exit_code == 1 and "newer imapsort" in result.stderr
    assert path.read_bytes() == before


def test_state_directory_is_accessible_only_to_its_owner(harness):
    directory = get_database_path(harness.account).parent
    assert not [path for path in (directory, *directory.iterdir()) if path.stat().st_mode & 0o077]


def test_pointing_an_account_at_another_mailbox_moves_none_of_its_old_mail(harness, dovecot):
    with Mailbox(dovecot) as other:
        other_harness = AccountFixture(other).fill()
        other_harness.mailbox.deliver_many(other_harness.mail.build_spam() for _ in range(5))
        other_harness.run()
        assert other.fetch_uids("Quarantine") == []
        assert INFERRED_SPAM in dict(other_harness.get_examples()).values()


def test_message_over_quota_does_not_block_others():
    with Dovecot(WITHOUT_MOVE, quota="storage=1400") as server, Mailbox(server) as mailbox:
        harness = AccountFixture(mailbox).fill_and_learn()
        for subject in ("first", "large", "last"):
            harness.deliver_spam(subject, "Order now and get a free gift! " * 26_000 * (subject == "large"))
        assert "Free some space" in harness.run().state.last_error
        assert sorted(mailbox.fetch_subjects("Quarantine").values()) == ["first", "last"]


def test_temporarily_unreadable_copy_is_not_left_duplicated(copy_fallback_harness):
    harness, proxy = copy_fallback_harness
    harness.deliver_spam("spam")
    unavailable = StubResponse("NO [UNAVAILABLE] Try later")

    def reject_fetch_after_copy(command):
        return (
            unavailable if "BODY" in command and any(sent.startswith("UID COPY") for sent in proxy.commands) else None
        )

    proxy.on_command = reject_fetch_after_copy
    harness.run()
    harness.run()
    proxy.on_command = None
    harness.run()
    assert harness.find_folders("spam") == ["Quarantine"]


@pytest.mark.parametrize("failure", ["rejected", "unlisted"])
def test_label_that_is_scanned_late_is_not_a_rescue(proxied_harness, failure):
    harness, proxy = proxied_harness
    harness.mailbox.create("Shopping")
    harness.run()
    harness.deliver_spam("labelled")
    harness.mailbox.copy(*harness.locate("labelled"), "Shopping")
    if failure == "rejected":
        proxy.on_command = lambda command: StubResponse("NO Busy") if command.startswith('EXAMINE "Shopping') else None
    else:
        proxy.rewrite = lambda line: b"" if line.startswith(b"* LIST") and b"Shopping" in line else line
    harness.run()
    proxy.on_command = proxy.rewrite = None
    harness.run()
    assert (harness.find_folders("labelled"), harness.get_label("labelled")) == (["Quarantine", "Shopping"], None)


@pytest.mark.parametrize("rejected_pattern", ['EXAMINE "Spam"', "UID FETCH .*CHANGEDSINCE"])
def test_rejected_optional_command_does_not_fail_the_pass(harness, proxy, rejected_pattern):
    harness.settings["port"] = proxy.port
    harness.mailbox.create("Spam")
    harness.deliver_spam("spam")
    proxy.on_command = lambda command: StubResponse("NO [LIMIT] No") if re.match(rejected_pattern, command) else None
    harness.run()
    assert any(re.match(rejected_pattern, command) for command in proxy.commands)
    assert harness.find_folders("spam") == ["Quarantine"]


def test_spam_that_is_also_in_sent_keeps_its_subject(harness):
    harness.deliver_spam("forged")
    harness.mailbox.copy(*harness.locate("forged"), "Sent")
    harness.run()
    assert harness.get_record("forged").decision.quarantine


def test_password_with_special_characters_is_quoted_once(mailbox, proxy):
    proxy.on_command = lambda command: StubResponse("NO Wrong") if command.startswith("LOGIN") else None
    with pytest.raises(ImapsortError):
        AccountFixture(mailbox, port=proxy.port, username="a b", password_command=("printf", "%s", r'"x\y {1}"')).run()
    assert proxy.commands[-1] == r'LOGIN "a b" "\"x\\y {1}\""'
