"""Install a peer in its own environment, and run a tool's server on this machine only."""

import os
import socket
import subprocess
import sys
import time
import venv
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.rating.client import HOST

START_SECONDS = 600


def install(package: str, version: str) -> Path:
    """Return the `bin` folder of an environment that holds the package, as pip installs it."""
    environment = user_cache_path("captionlab") / "peers" / package
    finished = environment / f"installed-{version}"
    if not finished.exists():
        print(f"Installing {package} {version} into {environment}", file=sys.stderr)
        venv.create(environment, clear=True, symlinks=True, with_pip=True)
        pip = [environment / "bin/python", "-m", "pip", "--disable-pip-version-check", "--quiet"]
        subprocess.run([*pip, "install", f"{package}=={version}"], check=True, stdout=sys.stderr)
        finished.touch()
    return environment / "bin"


class Server:
    """A command that listens on `port`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.process: subprocess.Popen | None = None
        with socket.create_server((HOST, 0)) as unused:
            self.port: int = unused.getsockname()[1]

    def start(self, command: list[str | Path], environment: dict[str, str]) -> None:
        self.stop()
        log = self.folder / "server.log"
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + START_SECONDS
        while not self.is_listening():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)

    def is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def stop(self) -> None:
        if self.process and self.process.poll() is None:
            self.process.terminate()
            self.process.wait()
