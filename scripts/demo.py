"""Install imapsort into .venv and run its demo: python3 scripts/demo.py [--ui]"""

import sys
from pathlib import Path

from environment import install_project, require_python_version, run_module

if __name__ == "__main__":
    require_python_version()
    install_project("demo")
    sys.exit(run_module("imapsort", "demo", *sys.argv[1:], cwd=Path.cwd()))
