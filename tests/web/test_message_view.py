"""The reading pane."""

from email.message import EmailMessage

import pytest

from tests.support.proxy import Proxy

LONG_TEXT = "A line of the invoice.\n" * 400 + "The last line."


def build_invoice(attachment_bytes):
    message = EmailMessage()
    message["Authentication-Results"] = "mx.example.org; spf=softfail; dmarc=fail"
    message["From"] = '"billing@bank.example" <mail@pest.example>'
    message["Reply-To"] = "replies@elsewhere.example"
    message["Subject"] = "Invoice"
    html = f'<pre>{LONG_TEXT}</pre><a href="https://login.pest.example/a">https://bank.example</a>'
    message.set_content(html + ' <a href="https://www.pest.example/b">www.pest.example</a>', subtype="html")
    message.add_attachment(bytes(attachment_bytes), "application", "pdf", filename="März.pdf")
    return message.as_bytes()


def deliver_invoice(harness, attachment_bytes=2_000):
    harness.settings["blocked_senders"] = ("@pest.example",)
    harness.mailbox.deliver(build_invoice(attachment_bytes))
    harness.run()
    return f"message/{harness.get_record('Invoice').id}"


@pytest.mark.parametrize("attachment_bytes", [2_000, 500_000])
def test_whole_message_is_shown_and_stays_unread(harness, connect_client, attachment_bytes):
    path = deliver_invoice(harness, attachment_bytes)
    client, snapshot = connect_client(harness), harness.mailbox.take_snapshot()
    assert "blocked sender: @pest.example" in client.find_texts(path, ".reasons p")[0]
    assert client.find_texts(f"{path}/weights", ".weights tr")

    body, *_ = client.find_texts(f"{path}/content", ".body")
    assert body.startswith(" ".join(LONG_TEXT.split()))
    assert client.find_texts(f"{path}/content", ".attachments bdi") == ["März.pdf"]
    assert client.find_texts(f"{path}/content", ".links strong") == ["login.pest.example", "www.pest.example"]
    assert client.find_texts(f"{path}/content", ".links li:has(.spam) code") == ["https://login.pest.example/a"]
    assert "billing@bank.example" in client.find_texts(f"{path}/content", ".banner")[0]
    (fields,) = client.find_texts(f"{path}/content", ".fields")
    assert "replies@elsewhere.example" in fields and "DMARC fail" in fields
    assert harness.mailbox.take_snapshot() == snapshot


@pytest.mark.parametrize("change", ["move", "renumber"])
def test_message_is_found_after_its_uid_changed(harness, connect_client, change):
    path = deliver_invoice(harness)
    if change == "move":
        harness.move_message("Invoice", "Archive")
    else:
        harness.mailbox.reset_uidvalidity("Quarantine")
    assert "The last line." in connect_client(harness).find_texts(f"{path}/content", ".body")[0]


def test_stored_text_replaces_a_deleted_message(harness, connect_client):
    path = deliver_invoice(harness)
    harness.mailbox.expunge(*harness.locate("Invoice"))
    banner, body = connect_client(harness).find_texts(f"{path}/content", ".banner, .body")
    assert "no longer in a folder" in banner and body.startswith("A line of the invoice.")


def test_stored_text_is_shown_offline(harness, connect_client, dovecot):
    path = deliver_invoice(harness)
    with Proxy(dovecot) as proxy:
        harness.settings["port"] = proxy.port
    client = connect_client(harness)
    banner, body = client.find_texts(f"{path}/content", ".banner, .body")
    assert "which imapsort had stored" in banner and body.startswith("A line of the invoice.")
    assert client.find_texts("", ".subject", text="invoice") == ["Invoice"]
    assert "error" in client.review("rescue", "Invoice")


def test_rejected_password_is_not_repeated_for_each_message(harness, connect_client, tmp_path):
    path, attempts_path = deliver_invoice(harness), tmp_path / "attempts"
    harness.settings["password_command"] = ("sh", "-c", f"echo wrong | tee -a {attempts_path}")
    client = connect_client(harness)
    assert len({client.find_texts(f"{path}/content", ".banner")[0] for _ in range(3)}) == 1
    assert attempts_path.read_text() == "wrong\n"
