"""Converts TOML tables to structs, and describes type errors in terms of the config file."""

from collections.abc import Iterable
lazy import difflib
lazy import json

import msgspec
lazy import msgspec.inspect as type_info

from imapsort.config.document import ConfigError, Table
lazy from imapsort.config.statements import KeyPath

# Other mail tools' names for our keys, which edit distance does not find.
_KEY_SYNONYMS = frozendict(
    address="username",
    email="username",
    login="username",
    server="host",
    imap_server="host",
    ssl="security",
    tls="security",
    starttls="security",
    spam="junk",
    spam_folder="junk",
    whitelist="trusted_senders",
    allowlist="trusted_senders",
    blacklist="blocked_senders",
    blocklist="blocked_senders",
)


def format_suggestion(word: str, known_words: Iterable[str]) -> str:
    choices = {choice.lower(): choice for choice in known_words}
    matches = difflib.get_close_matches(_KEY_SYNONYMS.get(word.lower(), word.lower()), choices, n=1)
    return f"Did you mean {choices[matches[0]]!r}?" if matches else f"Choose from: {', '.join(choices.values())}."


def convert_values(
    table: object, struct: type[msgspec.Struct], key_path: KeyPath, excluded_keys: Iterable[str] = ()
) -> Table:
    """Convert the values in `table` to the types of the fields of `struct`. Nested structs are not converted."""
    header = f"[{'.'.join(key_path)}]"
    if not isinstance(table, dict):
        raise ConfigError(key_path, f"{key_path[-1]!r} must be a table.", f"Start it with the header {header}.")
    types = {field.name: field.type for field in msgspec.structs.fields(struct) if field.name not in excluded_keys}
    for key in table:
        if key not in types:
            raise ConfigError((*key_path, key), f"unknown key {key!r} in {header}.", format_suggestion(key, types))
    return {key: _convert_value(value, types[key], (*key_path, key)) for key, value in table.items()}


def build_struct[StructT: msgspec.Struct](values: Table, struct: type[StructT], key_path: KeyPath) -> StructT:
    """Construct `struct` from the output of convert_values."""
    for field in msgspec.structs.fields(struct):
        if field.required and field.name not in values:
            raise ConfigError(key_path, f"[{'.'.join(key_path)}] has no {field.name}.", f'Add {field.name} = "...".')
    return struct(**values)


def _convert_value(value: object, annotation: object, key_path: KeyPath) -> object:
    members = getattr(annotation, "__args__", (annotation,))
    if any(isinstance(member, type) and issubclass(member, msgspec.Struct) for member in members):
        return value
    if isinstance(value, str) and all(isinstance(member, str) for member in members):  # A Literal.
        value = value.strip().lower()
    try:
        return msgspec.convert(value, annotation, strict=not isinstance(value, str))  # Accepts port = "993".
    except msgspec.ValidationError as error:
        expected_type = type_info.type_info(annotation)
        if isinstance(expected_type, type_info.UnionType) and expected_type.includes_none:  # TOML has no null.
            expected_type = expected_type.types[0]
        raise ConfigError(
            key_path,
            f"{key_path[-1]} must be {_describe_type(expected_type, error)}.",
            _suggest_type_fix(expected_type, key_path[-1], value),
        ) from None


def _describe_type(expected_type: type_info.Type, error: msgspec.ValidationError) -> str:
    match expected_type:
        case type_info.UnionType():
            return " or ".join(_describe_type(member, error) for member in expected_type.types)
        case type_info.LiteralType():
            return " or ".join(json.dumps(value) for value in expected_type.values)
        case type_info.FrozenDictType(key_type=type_info.EnumType(cls=key_enum)):
            return f"a table of strings, with keys from: {', '.join(member.value for member in key_enum)}"
        case type_info.VarTupleType(item_type=type_info.StrType()):
            return "a list of strings in quotes"
        case type_info.StrType():
            return "a string in quotes"
        case type_info.BoolType():
            return "true or false"
        case type_info.IntType():
            return "an integer"
        case type_info.FloatType():
            return "a number"
    return f"of another type: {error}"


def _suggest_type_fix(expected_type: type_info.Type, key: str, value: object) -> str:
    if key == "password_command":  # The value is not echoed, because it may contain the password.
        return 'Give the program and each argument separately: password_command = ["pass", "show", "mail"].'
    if key == "security":
        return "imapsort never connects without encryption."
    if isinstance(expected_type, type_info.VarTupleType) and isinstance(value, str):
        return f"Write {key} = {json.dumps([part.strip() for part in value.split(',')], ensure_ascii=False)}."
    return ""
