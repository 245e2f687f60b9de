"""Builds the service definitions for systemd, launchd and Windows Task Scheduler."""

import plistlib
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from xml.etree import ElementTree

LAUNCHD_LABEL = "org.imapsort.service"

_DESCRIPTION = "imapsort: moves suspected spam to quarantine"
_RESTART_DELAY_SECONDS = 30


@dataclass(frozen=True)
class LaunchSpec:
    python: str
    config_path: str
    environment: Mapping[str, str]

    @property
    def arguments(self) -> list[str]:
        return ["--config", self.config_path, "run"]

    @property
    def command(self) -> list[str]:
        return [self.python, "-P", "-m", "imapsort", *self.arguments]  # -P: import nothing from the working directory.


def build_systemd_unit(launch: LaunchSpec) -> bytes:
    # systemd refuses or mangles these characters in the program's path, but not in an argument.
    command = ["/usr/bin/env", *launch.command] if re.search(r"""["'\\$\x00-\x1f]""", launch.python) else launch.command
    lines = [
        "[Unit]",
        f"Description={_DESCRIPTION}",
        "StartLimitIntervalSec=0",
        "",
        "[Service]",
        "ExecStart=" + " ".join(_quote_systemd_word(word.replace("$", "$$")) for word in command),
        *(f"Environment={_quote_systemd_word(f'{name}={value}')}" for name, value in launch.environment.items()),
        "Restart=on-failure",
        f"RestartSec={_RESTART_DELAY_SECONDS}",
        "UMask=0077",
        "",
        "[Install]",
        "WantedBy=default.target",
        "",
    ]
    return "\n".join(lines).encode(errors="surrogateescape")


def _quote_systemd_word(text: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f\x7f]', lambda match: f"\\x{ord(match[0]):02x}", text)
    return '"' + escaped.replace("%", "%%") + '"'


def build_launchd_agent(launch: LaunchSpec) -> bytes:
    return plistlib.dumps(
        {
            "Label": LAUNCHD_LABEL,
            "ProgramArguments": launch.command,
            "EnvironmentVariables": dict(launch.environment),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": _RESTART_DELAY_SECONDS,
            "Umask": 0o077,
        }
    )


def build_scheduled_task(launch: LaunchSpec, user: str) -> bytes:
    """Task Scheduler's defaults would stop the task on battery and after three days."""
    task = {
        "RegistrationInfo": {"Description": _DESCRIPTION},
        "Triggers": {
            "LogonTrigger": {"UserId": user},
            # RestartOnFailure stops at its count, and a LogonTrigger does not repeat after a manual start.
            # This trigger repeats indefinitely, and is ignored while the task runs.
            "TimeTrigger": {"Repetition": {"Interval": "PT5M"}, "StartBoundary": "2020-01-01T00:00:00"},
        },
        "Principals": {"Principal": {"UserId": user, "LogonType": "InteractiveToken", "RunLevel": "LeastPrivilege"}},
        "Settings": {
            "MultipleInstancesPolicy": "IgnoreNew",
            "DisallowStartIfOnBatteries": "false",
            "StopIfGoingOnBatteries": "false",
            "ExecutionTimeLimit": "PT0S",
            "RestartOnFailure": {"Interval": "PT1M", "Count": "255"},
        },
        "Actions": {
            "Exec": {
                "Command": f'"{launch.python}"',
                "Arguments": subprocess.list2cmdline(["-P", "-c", _build_windows_bootstrap(launch)]),
            }
        },
    }
    root = ElementTree.Element("Task", version="1.2", xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task")
    _add_elements(root, task)
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, encoding="UTF-16", xml_declaration=True)
    return xml


def _build_windows_bootstrap(launch: LaunchSpec) -> str:
    """Return source equivalent to `python -m imapsort`. A task cannot set variables, and expands %NAME%."""
    return (
        f"import os, runpy, sys; os.environ.update({dict(launch.environment)!a}); sys.argv[1:] = {launch.arguments!a}; "
        "runpy.run_module('imapsort', run_name='__main__', alter_sys=True)"
    ).replace("%", r"\x25")


def _add_elements(parent: ElementTree.Element, children: Mapping[str, object]) -> None:
    for name, content in children.items():
        element = ElementTree.SubElement(parent, name)
        if isinstance(content, Mapping):
            _add_elements(element, content)
        else:
            element.text = str(content)
