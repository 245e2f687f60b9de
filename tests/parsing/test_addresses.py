import pytest

from imapsort.parsing.addresses import read_addresses
from imapsort.parsing.message import parse_message


@pytest.mark.parametrize(
    ("value", "sender", "name"),
    [
        ("Ann Lee <Ann@A.test>", "ann@a.test", "Ann Lee"),
        ("ann@a.test (Ann (the) Lee)", "ann@a.test", "Ann the Lee"),
        ('"Lee, \\"Ann\\"" <ann@a.test>', "ann@a.test", 'Lee, "Ann"'),
        ("Doe, J <a@b.test>", "a@b.test", "Doe, J"),
        ("=?utf-8?q?Ren=C3=A9?= <r@b.test>", "r@b.test", "René"),
        ("boss@corp.test <evil@x.test>", "evil@x.test", "boss@corp.test"),
        ('"Boss <boss@corp.test>" <evil@x.test>', "evil@x.test", "Boss <boss@corp.test>"),
        ("(<boss@corp.test>) evil@x.test", "evil@x.test", "<boss@corp.test>"),
        ("=?utf-8?q?<boss@corp.test>,?= <evil@x.test>", "evil@x.test", "<boss@corp.test>,"),
        ("=?utf-8?b?PGJvc3NAY29ycC50ZXN0Pg==?=", "", ""),
        ("=?utf-8?q?boss@corp.test?=", "", ""),
        ("<boss@corp.test> <evil@x.test>", "", ""),
        ("boss@corp.test, evil@x.test", "", ""),
        ("boss@corp.test\nFrom: evil@x.test", "", ""),
        ("boss@corp.test@x.test", "", ""),
        ("Bank <alerts(billing)@bank.test>", "alerts@bank.test", "Bank"),
        ("alerts (Bank) @ bank.test", "alerts@bank.test", "Bank"),
        ("Shop <a@bücher.test>", "a@xn--bcher-kva.test", "Shop"),
        ("Nobody <>", "", ""),
        ("Cron Daemon <root>", "root", "Cron Daemon"),
    ],
)
def test_sender(value, sender, name):
    message = parse_message(f"From: {value}\n\n".encode())
    assert (message.sender, message.sender_name) == (sender, name)


def test_a_from_field_over_the_size_limit_gives_no_sender():
    assert parse_message(b"From: boss@corp.test (" + b"x" * 3000 + b") <evil@x.test>\n\n").sender == ""


def test_recipients():
    header = b'To: A@x.test, "Lee, B" <b@x.test>,\r\n Team: c@x.test, d@x.test;\r\nFrom: me@x.test\r\nCC: e@x.test\r\n'
    assert read_addresses(header, "To", "Cc", "Bcc") == [f"{name}@x.test" for name in "abcde"]


def test_a_long_recipient_list_is_read_whole():
    expected = [f"person{number}@x.test" for number in range(500)]
    assert read_addresses(f"To: {', '.join(expected)}\n\nCc: body@x.test".encode(), "to", "cc") == expected
