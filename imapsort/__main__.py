"""The entry point, which defers imports before it loads the command line."""

import sys

lazy from imapsort.cli.main import main as run_command

# Their imports have no side effect that imapsort needs. Deferring them saves a sixth of a short command's time.
_LAZY_IMPORTERS = sys.stdlib_module_names | {"imapsort", "click", "filelock", "imapclient", "msgspec", "numpy"}


def main() -> None:
    sys.set_lazy_imports_filter(lambda importer, _module, _names: str(importer).partition(".")[0] in _LAZY_IMPORTERS)
    sys.set_lazy_imports("all")
    run_command()


if __name__ == "__main__":
    main()
