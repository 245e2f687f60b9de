"""Stubs of system programs, so that no test reaches the real service manager or desktop."""

import json
import sys
from pathlib import Path
from typing import Any


class Programs:
    """Stub programs that record their calls. Setting PATH to `directory` hides the real ones."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._call_log = directory / "calls"
        directory.mkdir()
        self._call_log.touch()

    def add(self, name: str, source: str = "") -> None:
        """`source` is Python that runs after the call is recorded."""
        program = self.directory / name
        program.write_text(
            f"#!{sys.executable}\nimport json, os, sys, time\n"
            f"with open({str(self._call_log)!r}, 'a') as record:\n"
            f"    print(json.dumps([[{name!r}, *sys.argv[1:]], dict(os.environ)]), file=record)\n{source}\n"
        )
        program.chmod(0o755)

    @property
    def commands(self) -> list[list[str]]:
        return [command for command, _ in self._read_calls()]

    @property
    def last_environment(self) -> dict[str, str]:
        return dict(self._read_calls()[-1][1])

    def _read_calls(self) -> list[Any]:
        return [json.loads(line) for line in self._call_log.read_text().splitlines()]
