import json
import os
import plistlib
import re
import shlex
import subprocess
import sys
from datetime import datetime
from xml.etree import ElementTree

import pytest

from imapsort.errors import ImapsortError
from imapsort.service.definitions import LaunchSpec, build_launchd_agent, build_scheduled_task, build_systemd_unit
from imapsort.service.install import install_service, is_installed, uninstall_service

SPECIAL_CHARACTERS = 'Zoë O\'Neil "100%h" %TEMP% $HOME <a&b> back\\slash; #'
MANAGERS = {"linux": "systemctl", "darwin": "launchctl", "win32": "schtasks"}


def build_spec(python=sys.executable):
    return LaunchSpec(
        str(python), f"/{SPECIAL_CHARACTERS}/config.toml", {"IMAPSORT_STATE_DIR": f"/{SPECIAL_CHARACTERS}/state"}
    )


@pytest.mark.parametrize("directory_name", ["plain", "Zoë at 100%h", SPECIAL_CHARACTERS])
def test_systemd_parses_the_unit_to_the_same_command(tmp_path, directory_name):
    python = tmp_path / directory_name / "python"
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    unit = tmp_path / "imapsort.service"
    unit.write_bytes(build_systemd_unit(build_spec(python)))

    def run_verifier(level):
        variables = {"XDG_RUNTIME_DIR": str(tmp_path), "HOME": str(tmp_path), "SYSTEMD_LOG_LEVEL": level}
        command = ["systemd-analyze", "--user", "verify", unit]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True)

    assert "imapsort.service" not in run_verifier("info").stderr
    parsed = run_verifier("debug").stdout
    # The dump quotes as a shell would. systemd turns $$ into $ only when it start_verb the program.
    words = shlex.split(re.search(r"Command Line: (.*)", parsed)[1].replace("\\$\\$", "$"))
    assert words[-7:] == build_spec(python).command
    assert f"Environment: IMAPSORT_STATE_DIR=/{SPECIAL_CHARACTERS}/state\n" in parsed
    assert "Restart: on-failure" in parsed


def test_newline_in_path_injects_no_setting():
    unit = build_systemd_unit(LaunchSpec("/python", "/a\nExecStartPre=/b", {"X": "\nUser=c"})).decode()
    assert not re.search(r"^(ExecStartPre|User)=", unit, re.MULTILINE)


def test_launchd_agent_keeps_the_command_and_restarts_on_failure():
    agent = plistlib.loads(build_launchd_agent(build_spec()))
    assert agent["ProgramArguments"][-5:] == ["-m", "imapsort", "--config", f"/{SPECIAL_CHARACTERS}/config.toml", "run"]
    assert agent["EnvironmentVariables"] == {"IMAPSORT_STATE_DIR": f"/{SPECIAL_CHARACTERS}/state"}
    assert agent["RunAtLoad"]
    assert agent["KeepAlive"] == {"SuccessfulExit": False}


def test_scheduled_task_runs_on_battery_without_a_time_limit():
    task = ElementTree.fromstring(build_scheduled_task(build_spec(), "PC\\Zoë & co"))
    assert task.findtext(".//{*}LogonTrigger/{*}UserId") == "PC\\Zoë & co"
    assert task.findtext(".//{*}DisallowStartIfOnBatteries") == task.findtext(".//{*}StopIfGoingOnBatteries") == "false"
    assert task.findtext(".//{*}ExecutionTimeLimit") == "PT0S"
    assert 0 < int(task.findtext(".//{*}RestartOnFailure/{*}Count")) < 256


def test_scheduled_task_repeats_from_a_time_trigger():
    task = ElementTree.fromstring(build_scheduled_task(build_spec(), "me"))
    trigger = task.find(".//{*}TimeTrigger")
    assert trigger.findtext("{*}Repetition/{*}Interval") == "PT5M"
    assert trigger.find("{*}Repetition/{*}Duration") is None  # Repeats indefinitely.
    assert datetime.fromisoformat(trigger.findtext("{*}StartBoundary")) < datetime.now()
    assert task.findtext(".//{*}MultipleInstancesPolicy") == "IgnoreNew"


def test_scheduled_task_passes_paths_unchanged(tmp_path):
    arguments = ElementTree.fromstring(build_scheduled_task(build_spec(), "me")).findtext(".//{*}Arguments")
    assert "%" not in arguments
    # Windows treats backslashes as special only before a quote.
    quoted = re.fullmatch(r'-P -c "(.*)"', arguments)[1]
    bootstrap = re.sub(r'(\\*)\\"', lambda match: match[1][: len(match[1]) // 2] + '"', quoted)
    (tmp_path / "imapsort.py").write_text(
        "import json, os, sys; print(json.dumps([sys.argv[1:], os.environ['IMAPSORT_STATE_DIR']]))"
    )
    output = subprocess.check_output([sys.executable, "-P", "-c", bootstrap], env={"PYTHONPATH": str(tmp_path)})
    assert json.loads(output) == [
        ["--config", f"/{SPECIAL_CHARACTERS}/config.toml", "run"],
        f"/{SPECIAL_CHARACTERS}/state",
    ]


@pytest.mark.parametrize(
    ("platform", "start_verb", "stop_verb"),
    [("linux", "enable", "disable"), ("darwin", "bootstrap", "bootout"), ("win32", "/Run", "/Delete")],
)
def test_install_replace_and_uninstall(programs, home, config_file, platform, start_verb, stop_verb):
    programs.add(MANAGERS[platform])
    assert not is_installed(platform)
    install_service(home / "earlier.toml", platform)
    path = install_service(config_file, platform)
    assert is_installed(platform)
    assert path.is_relative_to(home)
    text = path.read_text("utf-16" if platform == "win32" else "utf-8")
    assert str(config_file) in text
    assert str(home / "state") in text
    assert uninstall_service(platform)
    assert not is_installed(platform)
    assert not uninstall_service(platform)
    steps = [word for command in programs.commands for word in command if word in (start_verb, stop_verb)]
    assert steps == [start_verb, stop_verb, start_verb, stop_verb]


def test_failed_install_is_reported_and_rolled_back(programs, config_file):
    programs.add("systemctl", "sys.exit('Failed to connect to bus')")
    with pytest.raises(ImapsortError, match=r"Failed to connect to bus.*imapsort run"):
        install_service(config_file, "linux")
    assert not is_installed("linux")


def test_missing_systemctl_error_suggests_run_command(programs, config_file):
    with pytest.raises(ImapsortError, match=r"systemctl.*could not be started.*imapsort run"):
        install_service(config_file, "linux")


def test_launchd_bootstrap_is_retried(programs, config_file, home, monkeypatch):
    monkeypatch.setattr("imapsort.service.install.time.sleep", lambda _: None)
    (home / "stopping").touch()
    fail_once = f"if 'bootstrap' in sys.argv and os.path.exists(p := {str(home / 'stopping')!r}): os.remove(p); exit(5)"
    programs.add("launchctl", fail_once)
    assert install_service(config_file, "darwin").exists()
    assert [command[1] for command in programs.commands] == ["enable", "bootstrap", "bootstrap"]
