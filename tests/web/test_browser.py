"""`imapsort ui` as a real process, in headless Chromium."""

import shutil
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

from imapsort.config.accounts import load_accounts
from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM
from imapsort.sync.session import open_reader, open_writer
from tests.support.account_fixture import WAIT_TIMEOUT_SECONDS

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>'{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))))
    expect.set_options(timeout=WAIT_TIMEOUT_SECONDS * 1000)
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=executable)) as browser:
        yield browser


@pytest.fixture
def open_page(browser, start_server):
    """Return a function that runs a command and opens its page. Script errors and external requests fail the test."""
    errors = []

    def open_command(*arguments):
        url = stack.enter_context(start_server(*arguments))
        page = stack.enter_context(closing(browser.new_page(viewport={"width": 1100, "height": 700})))
        page.on("dialog", lambda dialog: errors.append(dialog.message))
        page.on("pageerror", errors.append)
        page.on("console", lambda message: "status of 400" in message.text or errors.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or errors.append(request.url))
        page.goto(url)
        return page

    with ExitStack() as stack:
        yield open_command
    assert errors == []


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def wait_for_idle(page):
    expect(page.locator('[aria-busy="true"]')).to_have_count(0)


def get_labels(harness):
    return {record.subject: record.label for record in harness.get_records() if record.decision and record.label}


def test_pointer_and_focus_act_on_the_intended_row(harness, quarantine_spam, open_page):
    quarantine_spam(harness, 5)
    harness.write_config()
    page = open_page("ui")
    subjects = page.locator(".subject").all_inner_texts()

    # Two clicks 400 ms apart confirm one message.
    box = page.locator(".row").first.get_by_role("button", name="Spam", exact=True).bounding_box()
    for _ in range(2):
        page.mouse.click(box["x"] + 5, box["y"] + 5)
        page.wait_for_timeout(400)
    wait_for_idle(page)
    assert get_labels(harness) == {subjects[0]: EXPLICIT_SPAM}

    # After Tab and j, Enter acts on the highlighted row.
    press_keys(page, "Tab j Enter")
    expect(page.locator(".row[aria-current] .subject")).to_have_text(subjects[2])
    expect(page.locator("#reader h2")).to_have_text(subjects[2])
    press_keys(page, "Escape Tab Enter")
    expect(page.locator("#notice")).to_contain_text(f"Rescued “{subjects[2]}”")
    assert get_labels(harness) == {subjects[0]: EXPLICIT_SPAM, subjects[2]: EXPLICIT_HAM}

    # The page reports where a message went that was moved in a mail client.
    harness.move_message(subjects[3], "Archive")
    page.keyboard.press("c")
    expect(page.locator("#warning")).to_contain_text("had been moved to Archive")
    expect(page.locator(".row").nth(3).locator(".status")).to_contain_text("Archive")

    page.locator(".row").last.get_by_role("button", name="More actions").click()
    page.get_by_role("button", name="Block the sender").click()
    expect(page.locator("#notice")).to_contain_text(f"Blocked {harness.get_record(subjects[4]).sender}.")
    press_keys(page, "u f Enter")
    expect(page.locator("#notice")).to_contain_text("to Inbox.")

    # Both screens show the same totals.
    totals = ["5 caught", "3 rescued", "0 missed"]
    expect(page.locator(".legend")).to_have_text(totals)
    page.get_by_role("link", name="Activity").click()
    expect(page.locator(".legend")).to_have_text(totals)


def test_keys_are_never_dropped_and_results_stay_in_view(harness, quarantine_spam, open_page):
    quarantine_spam(harness, 55)
    harness.write_config()
    page = open_page("ui")
    subjects = page.locator(".subject").all_inner_texts()
    page.evaluate("window.isSamePageLoad = true")

    with open_writer(harness.account):  # The account lock delays every response until all keys are pressed.
        press_keys(page, "c r c u r x j x c" + " j" * 43)
        expect(page.locator(".row[aria-current] .subject")).to_have_text(subjects[48])
    wait_for_idle(page)
    expected_labels = dict(zip(subjects, [EXPLICIT_SPAM, *[EXPLICIT_HAM] * 2, *[EXPLICIT_SPAM] * 2], strict=False))
    assert get_labels(harness) == expected_labels

    # Far down the list, the notice and the reading pane are on screen.
    page.keyboard.press("e")
    expect(page.locator("#reader h2")).to_have_text(subjects[48])
    for selector in ("#reader h2", "#notice", ".row[aria-current]"):
        expect(page.locator(selector)).to_be_in_viewport()

    # Keys that are typed while the next page loads apply to that page.
    press_keys(page, "Escape j j c c")
    expect(page.locator(".row.is-handled")).to_have_count(2)
    expect(page.locator(".row")).to_have_count(5)

    page.get_by_role("button", name="Confirm all").click()
    expect(page.get_by_role("dialog")).to_contain_text("Confirm 48 messages")
    harness.deliver_spam("arrived later")
    harness.run()
    page.get_by_role("dialog").get_by_role("button", name="Confirm all").click()
    expect(page.locator(".subject")).to_have_text(["arrived later"])
    page.keyboard.press("u")
    expect(page.locator("h1")).to_have_text("49 to review")
    assert page.evaluate("window.isSamePageLoad")


def test_forms_validate_and_keep_their_input(harness, quarantine_spam, open_page, config_file):
    quarantine_spam(harness, 1)
    config_file.write_text(harness.write_config().read_text() + "\n# The work account goes here.\n")
    page = open_page("ui")

    page.get_by_role("link", name="Senders").click()
    field = page.get_by_label("to trust")
    field.fill("@gmail")
    field.press("Enter")
    expect(page.locator("#trusted-error")).to_contain_text("@gmail")
    expect(field).to_have_value("@gmail")
    for entry in ('"Blue Fox"', "Ann Lee <ann@shop.example>"):
        field.fill(entry)
        field.press("Enter")
        expect(field).to_have_value("")
        expect(page.locator(".follow-up").first).to_contain_text("would let through 0 of 41 known spam")
    expect(page.locator("#trusted-entries")).to_contain_text("ann@shop.example")
    account = load_accounts(config_file)["personal"]
    assert (account.trusted_words, account.trusted_senders) == (("Blue Fox",), ("ann@shop.example",))
    assert config_file.read_text().endswith("# The work account goes here.\n")

    page.get_by_role("link", name="Try a text").click()
    page.get_by_role("button", name="Judge it").click()
    expect(page.locator(".form-error")).not_to_be_empty()
    expect(page.locator(".verdict")).to_have_count(0)
    with open_reader(account) as session:
        (message,) = session.training.load_parsed_messages([harness.get_record("spam 0").identity]).values()
    for subject, expected_text in ((message.subject, "would be quarantined"), ("blue fox", "trusted word: Blue Fox")):
        page.get_by_label("Subject").fill(subject)
        page.get_by_label("Body").fill(message.text)
        page.get_by_label("Subject").press("Enter")
        expect(page.locator(".verdict")).to_contain_text(expected_text)
        expect(page.locator(".weights")).not_to_contain_text("mime")


def test_mail_stays_text(harness, open_page):
    harness.settings["blocked_senders"] = ("@pest.example",)
    harness.mailbox.deliver(f'From: "{MARKUP}" <a@pest.example>\nSubject: {MARKUP}\n\n{MARKUP}'.encode())
    harness.run()
    harness.write_config()
    page = open_page("ui")
    page.keyboard.press("/")
    page.keyboard.insert_text(MARKUP)
    press_keys(page, "Enter e")
    expect(page.locator("#reader .fields")).to_be_visible()
    expect(page.locator(".sender-name, .subject, .excerpt, #reader h2, #reader .body")).to_have_text([MARKUP] * 5)
    page.keyboard.press("c")
    expect(page.locator("#notice")).to_contain_text("<img src=x")
    expect(page.locator("body img, body script")).to_have_count(0)


def test_demo_fits_a_phone_in_light_and_dark(open_page):
    page = open_page("demo", "--ui")
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator(".summary").first.click()
    expect(page.locator("#reader .fields")).to_be_visible()
    page.get_by_role("button", name="Close").click()
    for link in page.get_by_role("navigation", name="Screens").get_by_role("link").all():
        link.click()
        expect(link).to_have_attribute("aria-current", "page")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    colors = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colors.add(page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor"))
    assert len(colors) == 2
