"""`learn --from` honors the marks that exporters put on spam, trash, sent and deleted mail."""

import plistlib

import pytest

from imapsort.actions.import_files import SkipReason, learn_files
from imapsort.errors import ImapsortError
from imapsort.sync.session import open_writer
from tests.support.account_fixture import AccountFixture


def build_message(subject, header=""):
    return f"{header}From: ann@a.test\nSubject: {subject}\nDate: Tue, 5 Jan 2021 10:00:00 +0000\n\nText.\n".encode()


def build_mbox(headers_by_subject):
    separator = b"From - Tue Jan  5 10:00:00 2021\n"
    return b"".join(separator + build_message(*item) + b"\n" for item in headers_by_subject.items())


def write_files(directory, contents_by_name):
    for name, content in contents_by_name.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


@pytest.fixture
def import_path(mailbox):
    """Return a function that imports a path, and returns the stored subjects and the skipped counts."""

    harness = AccountFixture(mailbox)

    def run_import(path, *, spam, limit=None):
        with open_writer(harness.account) as session:
            summary = learn_files(session, [path], spam=spam, limit=limit, progress=lambda *_: None)
        examples = harness.get_examples()
        assert all(label.spam is spam for _, label in examples)
        return sorted(subject for subject, _ in examples), summary.skipped_counts

    return run_import


TAKEOUT = build_mbox(
    {
        "inbox": "X-Gmail-Labels: Inbox,Opened\n",
        "archived": 'X-Gmail-Labels: Archived,"Eggs,Spam"\n',
        "spam": "X-Gmail-Labels: Spam,Unread\nX-Gmail-Labels: Inbox\n",
        "trash": "X-Gmail-Labels: Corbeille\n",
        "sent": "X-Gmail-Labels: =?UTF-8?Q?Archiv=C3=A9s,Envoy=C3=A9?=\n",
        "draft": "X-Gmail-Labels: Drafts\n",
    }
)
OTHER_TAKEOUT_COUNTS = {SkipReason.TRASH: 1, SkipReason.SENT: 1, SkipReason.DRAFT: 1}
MAILDIR = {
    "cur/1:2,S": build_message("inbox"),
    "new/2": build_message("new"),
    "cur/3:2,ST": build_message("deleted"),
    ".Junk/cur/4:2,": build_message("spam"),
    ".INBOX.Sent/cur/5:2,S": build_message("sent"),
    ".Work/cur/6:2,S": build_message("work"),
}


def test_takeout_as_ham(tmp_path, import_path):
    path = write_files(tmp_path, {"All mail.mbox": TAKEOUT}) / "All mail.mbox"
    assert import_path(path, spam=False) == (["archived", "inbox"], OTHER_TAKEOUT_COUNTS | {SkipReason.SPAM: 1})


def test_takeout_as_spam(tmp_path, import_path):
    path = write_files(tmp_path, {"All mail.mbox": TAKEOUT}) / "All mail.mbox"
    assert import_path(path, spam=True) == (["spam"], OTHER_TAKEOUT_COUNTS | {SkipReason.NOT_SPAM: 2})


def test_takeout_of_one_user_label_can_be_spam(tmp_path, import_path):
    write_files(tmp_path, {"a.mbox": build_mbox(dict.fromkeys(("one", "two"), "X-Gmail-Labels: Offers\n"))})
    assert import_path(tmp_path / "a.mbox", spam=True) == (["one", "two"], {})


def test_thunderbird_profile(tmp_path, import_path):
    inbox = {
        "kept": "X-Mozilla-Status: 0001\nX-Mozilla-Keys: nonjunk\n",
        "expunged": "X-Mozilla-Status: 0009\n",
        "deleted on the server": "X-Mozilla-Status2: 00200000\n",
        "flagged": "X-Mozilla-Keys: $label1 junk\n",
    }
    contents = {"Inbox": build_mbox(inbox), "Junk": build_mbox({"spam": ""}), "Templates": b"", "notes.pdf": b"%PDF-"}
    directory = write_files(tmp_path / "profile", contents | {"Trash.sbd/Old": build_mbox({"trash": ""})})
    expected_counts = {SkipReason.DELETED: 2, SkipReason.SPAM: 2, SkipReason.TRASH: 1, SkipReason.NOT_MAIL: 1}
    assert import_path(directory, spam=False) == (["kept"], expected_counts)


@pytest.mark.parametrize(("spam", "expected"), [(False, ["inbox", "new", "work"]), (True, ["spam"])])
def test_maildir(tmp_path, import_path, spam, expected):
    assert import_path(write_files(tmp_path / "Maildir", MAILDIR), spam=spam)[0] == expected


def test_apple_mail_flags(tmp_path, import_path):
    messages = {flags: build_message(f"flags {flags}") for flags in (1, 2, 1 << 24)}
    contents = {
        f"{flags}.emlx": b"%d\n%b%b" % (len(raw), raw, plistlib.dumps({"flags": flags}))
        for flags, raw in messages.items()
    }
    expected_counts = {SkipReason.DELETED: 1, SkipReason.SPAM: 1}
    assert import_path(write_files(tmp_path / "Messages", contents), spam=False) == (["flags 1"], expected_counts)


def test_named_message_is_learned_despite_its_marks(tmp_path, import_path):
    write_files(tmp_path, {"Junk/a.eml": build_message("misfiled", "X-Mozilla-Keys: junk\n")})
    assert import_path(tmp_path / "Junk/a.eml", spam=False) == (["misfiled"], {})


def test_import_with_only_skipped_messages_names_the_reason(tmp_path, import_path):
    write_files(tmp_path, {"Spam.mbox": build_mbox(dict.fromkeys(("one", "two"), "X-Gmail-Labels: Spam\n"))})
    with pytest.raises(ImapsortError, match="2 marked as spam"):
        import_path(tmp_path / "Spam.mbox", spam=False)


def test_limit_keeps_the_newest(tmp_path, import_path):
    headers = {f"day {day}": f"Received: by a; {day} Feb 2021 10:00:00 +0000\n" for day in (2, 3, 1)}
    write_files(tmp_path, {"a.mbox": build_mbox(headers)})
    assert import_path(tmp_path / "a.mbox", spam=False, limit=2) == (["day 2", "day 3"], {SkipReason.OVER_LIMIT: 1})


def test_copy_without_received_fields_is_one_example(tmp_path, import_path):
    raw = build_message("same", "Message-ID: <1@a.test>\n")
    directory = write_files(tmp_path / "mail", {"a.eml": b"Received: by mx.test\n" + raw, "b.eml": raw})
    assert import_path(directory, spam=True)[0] == ["same"]


def test_same_message_as_eml_and_in_an_mbox_is_one_example(tmp_path, import_path):
    directory = write_files(tmp_path / "mail", {"a.eml": build_message("same"), "b.mbox": build_mbox({"same": ""})})
    assert import_path(directory, spam=True)[0] == ["same"]
