"""`imapsort doctor`."""

from collections.abc import Iterator, Sequence

import click

from imapsort.cli.common import account_arguments, get_accounts, get_config_file, json_option
from imapsort.cli.output import print_json, print_text
from imapsort.errors import ImapsortError
lazy from imapsort.actions.diagnostics import Finding, build_failure, check_account
lazy from imapsort.config.paths import get_state_directory
lazy from imapsort.service import control, install

_RESULT_COLORS = frozendict(ok="green", warning="yellow", failed="red")


@click.command("doctor", epilog="\b\nExamples:\n  imapsort doctor\n  imapsort doctor personal --json")
@account_arguments
@json_option
def run_doctor(names: tuple[str, ...], as_json: bool) -> None:
    """Check the whole set-up, and name each fix.

    It covers config, secret, connection, folders, training and service, and changes nothing.
    The exit status is 1 if a check fails.
    """
    findings = []
    for finding in _run_checks(names):
        findings.append(finding)
        if not as_json:
            _print_finding(finding)
    is_healthy = all(finding.result != "failed" for finding in findings)
    if as_json:
        print_json({"healthy": is_healthy, "checks": findings})
    click.get_current_context().exit(0 if is_healthy else 1)


def _print_finding(finding: Finding) -> None:
    click.secho(f"{finding.result:<8}", fg=_RESULT_COLORS.get(finding.result), nl=False)
    print_text(f"{f'{finding.account} ' if finding.account else ''}{finding.check}: {finding.detail}")
    if finding.fix:
        print_text(f"{'':<8}{finding.fix}")


def _run_checks(names: Sequence[str]) -> Iterator[Finding]:
    accounts = []
    try:
        accounts = get_accounts(names)
        yield Finding(None, "config", "ok", str(get_config_file()))
    except ImapsortError as error:
        yield build_failure(None, "config", error)
    try:
        yield Finding(None, "state", "ok", str(get_state_directory()))
    except ImapsortError as error:
        yield build_failure(None, "state", error)
        return
    for account in accounts:
        yield from check_account(account)
    yield _check_service()


def _check_service() -> Finding:
    match install.is_installed(), control.is_running():
        case _, True if control.is_outdated():
            return Finding(None, "service", "warning", "Running another version of imapsort.", control.RESTART_ADVICE)
        case True, True:
            return Finding(None, "service", "ok", "Installed and running.")
        case True, False:
            fix = f"{control.get_startup_advice()} `imapsort service install` sets it up afresh."
            return Finding(None, "service", "failed", "Installed, but not running.", fix)
        case False, True:
            return Finding(None, "service", "ok", "`imapsort run` is running, but was not started by its own service.")
    fix = "Run `imapsort service install`."
    return Finding(None, "service", "warning", "Not installed or running, so new mail is not being sorted.", fix)
