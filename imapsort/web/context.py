"""Typed access to the current request's account and parameters."""

from enum import StrEnum
from pathlib import Path

from flask import current_app, g, request

from imapsort.config.accounts import Account, load_accounts
from imapsort.errors import ImapsortError
from imapsort.web.runtime import AccountRuntime, RuntimeRegistry

MAX_ID = 2**63 - 1  # SQLite's largest integer.
ID_CONVERTER = f"int(max={MAX_ID})"


def get_runtime() -> AccountRuntime:
    runtime: AccountRuntime = g.runtime
    return runtime


def get_account() -> Account:
    return get_runtime().account


def get_config_path() -> Path:
    return _get_registry().config_path


def reload_account() -> Account:
    """Call this after editing the config file."""
    return _get_registry().get_runtime(load_accounts(get_config_path()), get_account().name).account


def parse_choice[Choice: StrEnum](name: str, default: Choice) -> Choice:
    """Return the request parameter `name` as a member of the enumeration that `default` belongs to."""
    try:
        return type(default)(request.values.get(name) or default)
    except ValueError:
        raise ImapsortError(f"The parameter {name} must be one of: {', '.join(type(default))}.") from None


def parse_integer(name: str) -> int | None:
    text = request.values.get(name, "")
    if text and not (text.isascii() and text.isdecimal() and len(text) < len(str(MAX_ID))):
        raise ImapsortError(f"The parameter {name} must be a non-negative integer of at most 18 digits.")
    return int(text) if text else None


def _get_registry() -> RuntimeRegistry:
    registry: RuntimeRegistry = current_app.config["REGISTRY"]
    return registry
