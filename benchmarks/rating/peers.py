"""The other rating tools, each in an environment of its own."""

import subprocess
import sys
import venv
from pathlib import Path

from platformdirs import user_cache_path

VERSIONS = {"potato-annotation": "2.12.1", "label-studio": "1.23.2"}


def find_programs(package: str) -> Path:
    if not _marker(package).exists():
        sys.exit(f"The peer {package} is not installed. Get it with: python -m benchmarks.rating --install")
    return _marker(package).parent / "bin"


def install(package: str) -> None:
    """As pip installs it."""
    if not _marker(package).exists():
        environment = _marker(package).parent
        print(f"Installing {package} {VERSIONS[package]} into {environment}", file=sys.stderr)
        venv.create(environment, clear=True, symlinks=True, with_pip=True)
        pip = [environment / "bin/python", "-m", "pip", "--disable-pip-version-check", "--quiet"]
        subprocess.run([*pip, "install", f"{package}=={VERSIONS[package]}"], check=True, stdout=sys.stderr)
        _marker(package).touch()


def _marker(package: str) -> Path:
    return user_cache_path("captionlab") / "peers" / package / f"installed-{VERSIONS[package]}"
