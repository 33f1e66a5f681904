"""Run a server on this machine only."""

import os
import socket
import subprocess
import time
from pathlib import Path

from benchmarks.client import HOST

START_SECONDS = 600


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
