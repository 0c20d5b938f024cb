"""A real Gitea on loopback, with SQLite, and the steps that people take on it."""

import itertools
import json
import os
import socket
import subprocess
import time
from urllib.error import URLError
from urllib.request import Request, urlopen

CONFIG = """\
RUN_USER = {user}
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[repository]
ROOT = {folder}/repositories
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
"""


class Gitea:
    def __init__(self, program, folder):
        self.folder = folder
        self.names = (f"example{number}" for number in itertools.count())
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        user = subprocess.run(["id", "-un"], capture_output=True, text=True, check=True).stdout.strip()
        (folder / "app.ini").write_text(CONFIG.format(folder=folder, port=port, user=user))
        self._command = [program, "--config", folder / "app.ini", "--work-path", folder]
        self._environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": user}
        self._run("migrate")
        self.maintainer_token = self._add_user("maintainer", "--admin")
        self.bot_token = self._add_user("bot")
        with (folder / "log").open("w") as log:
            self._server = subprocess.Popen([*self._command, "web"], env=self._environment, stdout=log, stderr=log)
        self.version = self._wait_for_start()

    def close(self):
        self._server.kill()
        self._server.wait()

    def api(self, verb, path, body=None):
        """A call by the maintainer."""
        headers = {"Authorization": f"token {self.maintainer_token}", "Content-Type": "application/json"}
        request = Request(f"{self.url}/api/v1{path}", body and json.dumps(body).encode(), headers, method=verb)
        with urlopen(request, timeout=60) as reply:
            return json.loads(reply.read() or "null")

    def _run(self, *arguments):
        done = subprocess.run([*self._command, *arguments], env=self._environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _add_user(self, name, *options):
        account = ("--username", name, "--email", f"{name}@example.org", "--random-password")
        said = self._run(
            "admin", "user", "create", *account, "--must-change-password=false", "--access-token", *options
        )
        return said.partition("Access token was successfully created...")[2].split()[0]

    def _wait_for_start(self):
        for _ in range(600):
            assert self._server.poll() is None, (self.folder / "log").read_text()
            try:
                return self.api("GET", "/version")["version"]
            except URLError:
                time.sleep(0.1)
        self.close()
        raise TimeoutError("Gitea did not start")
