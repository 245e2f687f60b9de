"""Desktop notifications. Their text may come from a server, so it is passed as data, never as script source."""

import html
import logging
import os
import subprocess
import sys

from imapsort.auth.keyring_store import NO_WINDOW
from imapsort.text import format_line

NOTIFIER_TIMEOUT_SECONDS = 10.0

_MAX_TEXT_LENGTH = 400
_APPLESCRIPT = "on run argv\ndisplay notification (item 3 of argv) with title (item 2 of argv)\nend run"
# Windows shows toasts only for registered apps, so this one is sent with PowerShell's ID.
_POWERSHELL = r"""
$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime];
$toast = $manager::GetTemplateContent([Windows.UI.Notifications.ToastTemplateType]::ToastText02);
$lines = $toast.GetElementsByTagName('text');
$lines.Item(0).InnerText = $env:IMAPSORT_NOTICE_TITLE;
$lines.Item(1).InnerText = $env:IMAPSORT_NOTICE_BODY;
$app = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe';
$manager::CreateToastNotifier($app).Show([Windows.UI.Notifications.ToastNotification]::new($toast))
""".replace("\n", " ")

logger = logging.getLogger(__name__)


def send_notification(title: str, body: str, platform: str = sys.platform) -> bool:
    """Return whether the notification was shown. A missing or failing notifier is not an error."""
    command, variables = _build_command(
        format_line(title, _MAX_TEXT_LENGTH), format_line(body, _MAX_TEXT_LENGTH), platform
    )
    try:
        subprocess.run(
            command,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=NOTIFIER_TIMEOUT_SECONDS,
            creationflags=NO_WINDOW,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        logger.info("No desktop notification: %s failed with %s.", command[0], type(error).__name__)
        return False
    return True


def _build_command(title: str, body: str, platform: str) -> tuple[list[str], dict[str, str]]:
    if platform == "darwin":  # The first argument ends osascript's options, in case the title starts with a dash.
        return ["osascript", "-e", _APPLESCRIPT, "imapsort", title, body], {}
    if platform == "win32":
        variables = {"IMAPSORT_NOTICE_TITLE": title, "IMAPSORT_NOTICE_BODY": body}
        return ["powershell", "-NoProfile", "-NonInteractive", "-Command", _POWERSHELL], variables
    # notify-send expands backslashes in the body, and the desktop then reads it as markup. The title is neither.
    escaped = html.escape(body, quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=imapsort", "--", title, escaped], {}
