"""Folder roles, for folder lists as the large providers are documented to send them."""

import pytest

from imapsort.config.accounts import Account
from imapsort.domain.folders import FolderRole
from imapsort.imap.folder_names import ExclusionReason, find_special_use
from imapsort.imap.roles import ListedFolder, Namespace, build_layout
from imapsort.imap.syntax import encode_folder_name

# Each entry maps a display name to its attributes and its expected role, where None means ignored.
GMAIL = {
    "[Gmail]": (r"\noselect", None),
    "[Gmail]/Alle Nachrichten": (r"\all", FolderRole.ALL_MAIL),
    "[Gmail]/Spam": (r"\junk", FolderRole.JUNK),
    "[Gmail]/Gesendet": (r"\sent", FolderRole.SENT),
    "[Gmail]/Markiert": (r"\flagged", None),
    "[Gmail]/Wichtig": (r"\important", None),
    "[Gmail]/Papierkorb": (r"\trash", None),
    "Receipts": ("", FolderRole.FILED),
    "Tasks": ("", FolderRole.FILED),
}
MICROSOFT = {
    "Junk Email": ("", FolderRole.JUNK),
    "Sent Items": ("", FolderRole.SENT),
    "Deleted Items": ("", None),
    "Deleted Items/Old project": ("", None),
    "Calendar/Birthdays": ("", None),
    "Contacts": ("", None),
    "Projects/Notes": ("", FolderRole.FILED),
}
MICROSOFT_FRENCH = {
    "Courrier indésirable": (r"\junk", FolderRole.JUNK),
    "Calendrier": ("", None),
    "Tâches": ("", None),
    "Problèmes de synchronisation/Conflits": ("", None),
    "Factures": ("", FolderRole.FILED),
}
YAHOO = {"Bulk Mail": ("", FolderRole.JUNK), "Draft": ("", None), "Archive": (r"\archive", FolderRole.FILED)}
PROTON = {"All Mail": (r"\all", None), "Spam": (r"\junk", FolderRole.JUNK), "Labels/Work": ("", FolderRole.FILED)}
NETEASE = {"垃圾邮件": ("", FolderRole.JUNK), "已删除": ("", None)}
SHARED = {"Other Users/ana/INBOX": ("", None), "Junk": ("", FolderRole.JUNK)}


def build_test_layout(attributes_by_name, prefix="", gmail=False, **settings):
    listed = [
        ListedFolder(encode_folder_name(name), "/", frozenset(attributes.split()))
        for name, attributes in attributes_by_name.items()
    ]
    account = Account(name="a", username="u", host="localhost", **settings)
    return build_layout(listed, Namespace(prefix, ("Other Users/",)), account, gmail=gmail)


@pytest.mark.parametrize("folders", [GMAIL, MICROSOFT, MICROSOFT_FRENCH, YAHOO, PROTON, NETEASE, SHARED])
def test_each_folder_gets_its_role(folders):
    layout = build_test_layout({name: entry[0] for name, entry in folders.items()}, gmail=folders is GMAIL)
    expected = {encode_folder_name(name): role for name, (_, role) in folders.items() if role}
    assert layout.roles == {"INBOX": FolderRole.INBOX} | expected
    non_ham_roles = (FolderRole.JUNK, FolderRole.SENT)
    assert layout.ham_folders == {name for name, role in layout.roles.items() if role not in non_ham_roles}


@pytest.mark.parametrize("name", ["Papirkurv", "Roskakori", "Kuka", "INBOX/Koš", "Çöp Kutusu", "ΚΆΔΟΣ", "휴지통"])
def test_trash_is_recognized_without_an_attribute(name):
    layout = build_test_layout({name: "", f"{name}/Project": ""})
    assert (layout.trash, list(layout.roles)) == (encode_folder_name(name), ["INBOX"])


def test_trash_attribute_takes_precedence_over_a_name():
    assert build_test_layout({"Bin": "", "Removed": r"\trash"}).trash == "Removed"
    assert build_test_layout({"Other Users/ana/Trash": r"\trash"}).trash is None


@pytest.mark.parametrize(
    ("name", "expected_reason"),
    [
        ("Old-Spam-2024", ExclusionReason.SPAM_NAME),
        ("Spam2019", ExclusionReason.SPAM_NAME),
        ("Archive/Yahoo/Junk E-mail", ExclusionReason.SPAM_NAME),
        ("Spam (old)/January", ExclusionReason.SPAM_NAME),
        ("LearnAsSpam", ExclusionReason.SPAM_NAME),
        ("Alter Spam", ExclusionReason.SPAM_NAME),
        ("Старый спам", ExclusionReason.SPAM_NAME),
        ("Quarantine_old", ExclusionReason.SPAM_NAME),
        ("@SaneBlackHole", ExclusionReason.BLOCKED_MAIL_NAME),
        ("Blocked senders", ExclusionReason.BLOCKED_MAIL_NAME),
        ("Imported/Deleted Items", ExclusionReason.TRASH_NAME),
        ("To delete", ExclusionReason.TRASH_NAME),
        ("Spam-filter project", None),
        ("Antispam research", None),
        ("Not spam", None),
        ("NoSpam", None),
        ("Junkers", None),
        ("@SaneLater", None),
        ("Old mail 2024", None),
        ("2024", None),
    ],
)
def test_folders_named_as_spam_or_trash_are_not_ham(name, expected_reason):
    layout = build_test_layout({"Junk": r"\junk", name: ""})
    encoded_name = encode_folder_name(name)
    assert layout.excluded == ({encoded_name: expected_reason} if expected_reason else {})
    assert (encoded_name in layout.ham_folders) == (encoded_name in layout.roles) == (expected_reason is None)


@pytest.mark.parametrize(
    ("settings", "expected_role"),
    [
        ({"ham_folders": ("probable spam",)}, FolderRole.FILED),
        ({"sort_folders": ("Probable spam",)}, FolderRole.FILED),
        ({"quarantine": "Probable spam"}, FolderRole.QUARANTINE),
        ({"junk": "Probable spam"}, FolderRole.JUNK),
    ],
)
def test_a_setting_overrides_exclusion_by_name(settings, expected_role):
    layout = build_test_layout({"Probable spam": ""}, **settings)
    assert (layout.roles["Probable spam"], layout.excluded) == (expected_role, {})


@pytest.mark.parametrize(
    ("containers", "prefix", "expected_prefix"),
    [({}, "", ""), ({}, "INBOX/", "INBOX/"), ({"Folders": r"\noselect", "Labels": r"\noselect"}, "", "Folders/")],
)
def test_user_input_resolves_under_the_personal_prefix(containers, prefix, expected_prefix):
    layout = build_test_layout(containers | {f"{expected_prefix}Reçus": ""}, prefix)
    assert layout.find_folder("REÇUS") == layout.build_folder_name("Reçus") == f"{expected_prefix}Re&AOc-us"
    assert layout.find_folder("Receipts") is None
    assert layout.quarantine == f"{expected_prefix}Quarantine"


def test_special_use_is_found_from_a_localized_name():
    names = ["Spam", "Corbeille", "Odesláno", "Entwürfe", "Receipts"]
    assert [find_special_use(name) for name in names] == ["junk", "trash", "sent", "drafts", None]
