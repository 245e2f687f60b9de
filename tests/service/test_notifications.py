import html

import pytest

from imapsort.service import notifications
from imapsort.service.notifications import send_notification

TITLE = '--icon=x" & do shell script "id'
BODY = "<a href='x'>$(id)</a> &amp; `id` \\074b\\076 %PATH% '; exit; ' 密码"


def test_linux_escapes_markup_and_backslashes(programs):
    programs.add("notify-send")
    assert send_notification(TITLE, BODY, "linux")
    *options, title, body = programs.commands[0]
    assert options[-1] == "--"
    assert title == TITLE
    unescaped_body = body.encode("ascii", "backslashreplace").decode("unicode_escape")
    assert "<" not in unescaped_body
    assert html.unescape(unescaped_body) == BODY


@pytest.mark.parametrize(("platform", "program"), [("darwin", "osascript"), ("win32", "powershell")])
def test_script_source_is_independent_of_the_text(programs, platform, program):
    programs.add(program)
    send_notification("Title", "Body", platform)
    assert send_notification(TITLE, BODY, platform)
    plain_command, special_command = programs.commands
    if platform == "darwin":
        assert special_command == [*plain_command[:-2], TITLE, BODY]
    else:
        assert special_command == plain_command
        assert programs.last_environment["IMAPSORT_NOTICE_TITLE"] == TITLE
        assert programs.last_environment["IMAPSORT_NOTICE_BODY"] == BODY


def test_control_characters_are_replaced_and_text_is_truncated(programs):
    programs.add("notify-send")
    assert send_notification("a\0b\x1b[2J\u202ec\udc80\nd", "x" * 1_000_000, "linux")
    assert programs.commands[0][-2:] == ["a\ufffdb\ufffd[2J\ufffdc\ufffd d", "x" * 399 + "…"]


@pytest.mark.parametrize("script", [None, "sys.exit(1)", "time.sleep(600)"])
def test_missing_failing_or_hanging_notifier_returns_false(programs, monkeypatch, script):
    monkeypatch.setattr(notifications, "NOTIFIER_TIMEOUT_SECONDS", 0.5)
    if script:
        programs.add("notify-send", script)
    assert send_notification("Title", "Body", "linux") is False
