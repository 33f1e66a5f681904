"""Runs the installed command as a user does, each lab in a data folder of its own."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


def kill(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


class Lab:
    def __init__(self, folder, command=(sys.executable, ROOT / "manage.py")):
        self.folder, self.command, self.port = folder, command, free_port()
        self.home = folder / "a data folder whose path is far too long to hold a socket, and has spaces in it"
        self.environment = os.environ | {"CAPTIONLAB_HOME": str(self.home)}
        self.url = f"http://127.0.0.1:{self.port}"
        self.options = {}

    def run(self, *arguments):
        options = {"env": self.environment, "cwd": self.folder, "capture_output": True, "text": True, "timeout": 300}
        return subprocess.run([*self.command, *arguments], **options, **self.options)

    def start(self, *arguments, lines):
        """Start a server and return the links that it prints, by label."""
        self.server = subprocess.Popen(
            [*self.command, *arguments, "--port", str(self.port)],
            env=self.environment,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            text=True,
            **self.options,
        )
        return dict(self.server.stdout.readline().strip().split(": ") for _ in range(lines))

    def interrupt(self):
        self.server.send_signal(signal.SIGINT)
        return self.server.wait(60)

    def processes(self):
        """Those that inherited this lab's temporary data folder, and their children: PostgreSQL's wipe the variable."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("CAPTIONLAB_HOME") == str(self.home):
                    found += [process, *process.children(recursive=True)]
        return list(dict.fromkeys(found))

    def kill_everything(self):
        kill(self.processes())
