"""GitHub on loopback: the API, git's own `http-backend`, and faults on demand."""

import base64
import json
import os
import re
import subprocess
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support import openapi
from tests.support.github_api import ROUTES, RefusalError
from tests.support.github_graphql import graphql
from tests.support.hosted import Hosted

TOKEN = "test-token-0123456789"
APP = "the App itself"
APP_PATHS = re.compile(r"/app/.*|/repos/[^/]+/[^/]+/installation")
PATTERNS = {key: re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", key[1])) for key in ROUTES}


@dataclass
class Fault:
    """Strikes requests whose "VERB /path" matches. With no status, the connection drops."""

    pattern: str
    status: int | None = None
    body: str = '{"message": "Injected"}'
    headers: dict = field(default_factory=dict)
    after_effect: bool = False
    times: int = 1
    skip: int = 0
    then: object = None


@dataclass
class Call:
    server: "GitHub"
    login: str
    path: dict
    query: dict
    body: object
    has_next_page: bool = False

    @property
    def repo(self):
        repo = self.server.repositories.get(f"{self.path['owner']}/{self.path['repo']}")
        if repo is None or not (self.login == APP or repo.is_visible_to(self.login)):
            raise RefusalError(404, "Not Found")
        if repo.has_ip_allow_list:
            raise RefusalError(403, "The organization has an IP allow list enabled, and your IP address is not on it.")
        return repo

    def page_of(self, items):
        size, page = min(int(self.query.get("per_page", 30)), 100), int(self.query.get("page", 1))
        self.has_next_page = page * size < len(items)
        return items[(page - 1) * size : page * size]


class GitHub:
    def __init__(self, root, *, checks_contract=True):
        self.root = root
        self.checks_contract = checks_contract
        self.repositories = {}
        # From an old OWNER/NAME to today's.
        self.moved = {}
        self.tokens = {TOKEN: "bot"}
        self.app_key = None
        self.app_permissions = dict.fromkeys(("contents", "issues", "pull_requests", "statuses", "workflows"), "write")
        self.app_token_seconds = 3600
        self.calls = []
        self.faults = []
        # Lets a test take fields out of replies that have passed the contract.
        self.edit_reply = lambda request, reply: reply
        self.delay = 0
        self.problems = []
        self.lock = threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.github = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def create(self, slug):
        self.repositories[slug] = Hosted(self.root, slug)
        return self.repositories[slug]

    def move(self, repo, slug):
        """Renames a repository, or gives it to another owner. Its old name goes on working, by redirects."""
        self.moved[repo.slug] = slug
        self.repositories[slug] = self.repositories.pop(repo.slug)
        for pull in repo.pulls.values():
            if pull.head_repository == repo.slug:
                pull.head_repository = slug
        repo.slug = slug

    def install_app(self):
        """The variables with which a run signs in as an App."""
        key = rsa.generate_private_key(65537, 2048)
        self.app_key = key.public_key()
        pem = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return {"GITHUB_TOKEN": None, "REACTOR_APP_ID": "12", "REACTOR_APP_PRIVATE_KEY": pem.decode()}

    def environment(self):
        return {"GITHUB_SERVER_URL": self.url, "GITHUB_API_URL": f"{self.url}/api/v3", "GITHUB_TOKEN": TOKEN}

    def shortcut_for_git(self, environment):
        """Variables that send git straight to the bare repositories, which costs a third of what HTTP does.

        There are none where the server could refuse git: with a fault, a move, a closed repository or another token.
        """
        is_plain = (
            self.environment().items() <= environment.items()
            and not any(
                name.startswith(("GIT_CONFIG_COUNT", "REACTOR_APP", "REACTOR_UPSTREAM")) for name in environment
            )
            and self.tokens == {TOKEN: "bot"}
            and not (self.moved or any(fault.times for fault in self.faults))
            and not any(repo.is_private or repo.has_ip_allow_list for repo in self.repositories.values())
        )
        if not is_plain:
            return {}
        variables = {"GIT_CONFIG_COUNT": str(len(self.repositories))}
        for index, (slug, repo) in enumerate(self.repositories.items()):
            variables[f"GIT_CONFIG_KEY_{index}"] = f"url.{repo.path}.insteadOf"
            variables[f"GIT_CONFIG_VALUE_{index}"] = f"{self.url}/{slug}.git"
        return variables

    def writes(self):
        return [call for call in self.calls if not call.startswith(("GET", "QUERY"))]

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def fault_for(self, request):
        with self.lock:
            for fault in self.faults:
                if fault.times and re.search(fault.pattern, request):
                    fault.skip -= 1
                    if fault.skip < 0:
                        fault.times -= 1
                        return fault
        return None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):  # Tests kill the client.
            super().handle()

    def serve(self):
        github = self.server.github
        url, body = urlsplit(self.path), self.read_body()
        path = url.path.removeprefix("/api/v3").removeprefix("/api")
        is_api = path != url.path
        request = f"{self.command} {path}"
        if is_api:
            is_query = path == "/graphql" and b"mutation" not in body.lower()
            github.calls.append("QUERY /graphql" if is_query else request)
            time.sleep(github.delay)
        fault = github.fault_for(request)
        if not fault or fault.after_effect:
            try:
                reply = self.api(github, path, url.query, body) if is_api else self.git(github, url, body)
            except Exception:
                github.problems.append(f"{request}\n{traceback.format_exc()[:3000]}")
                reply = 400, {}, b"{}"
        if fault:
            if fault.then:
                fault.then()
            if fault.status is None:
                self.close_connection = True
                return
            reply = fault.status, fault.headers, fault.body.encode()
        status, headers, content = reply
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = serve

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def login(self, github):
        headers = self.headers.get_all("Authorization", [])
        scheme, _, token = (headers[0] if len(headers) == 1 else "").partition(" ")
        if scheme.lower() == "basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        if token.count(".") == 2 and github.app_key:
            jwt.decode(token, github.app_key, ["RS256"])
            return APP if scheme.lower() == "bearer" else None
        return github.tokens.get(token)

    def api(self, github, path, query, body):
        headers, body = {"Content-Type": "application/json"}, json.loads(body or "null")
        assert self.headers["X-GitHub-Api-Version"] == "2022-11-28" or not github.checks_contract
        try:
            login = self.login(github)
            if not login or (login == APP) != bool(APP_PATHS.fullmatch(path)):
                raise RefusalError(401, "Bad credentials")
            if path == "/graphql":
                return 200, headers, json.dumps(graphql(github, body)).encode()
            if (slug := "/".join(path.split("/")[2:4])) in github.moved:
                location = github.url + self.path.replace(slug, github.moved[slug], 1)
                status = 301 if self.command == "GET" else 307
                return status, {**headers, "Location": location}, b'{"message": "Moved Permanently"}'
            key, found = next(
                (key, m) for key in ROUTES if key[0] == self.command and (m := PATTERNS[key].fullmatch(path))
            )
            call = Call(
                github, login, {k: unquote(v) for k, v in found.groupdict().items()}, dict(parse_qsl(query)), body
            )
            handler, status = ROUTES[key]
            with github.lock:
                reply = handler(call)
        except RefusalError as refusal:
            return refusal.status, headers, json.dumps(refusal.body).encode()
        if github.checks_contract:
            openapi.check_request(*key, call.query, body)
            reply = openapi.checked_reply(*key, status, reply)
        if call.has_next_page:
            next_query = urlencode({**call.query, "page": int(call.query.get("page", 1)) + 1})
            headers["Link"] = f'<{github.url}/api/v3{path}?{next_query}>; rel="next"'
        return status, headers, json.dumps(github.edit_reply(f"{self.command} {path}", reply)).encode()

    def git(self, github, url, body):
        login = self.login(github)
        slug, rest = re.match(r"/([^/]+/[^/]+?)(?:\.git)?/+(.*)", url.path).groups()
        repo = github.repositories.get(github.moved.get(slug, slug))
        is_hidden = repo is None or not repo.is_visible_to(login)
        if not login and (is_hidden or "receive-pack" in self.path or "Authorization" in self.headers):
            return 401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b""
        if is_hidden:
            return 404, {}, b""
        if login and repo.has_ip_allow_list:
            return 403, {}, b""
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(repo.path.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": f"/{repo.path.name}/{rest}",
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n") if line)
        return int(headers.pop("Status", "200").split()[0]), headers, content
