"""The one local server that all of a user's runs share. Its data and secrets stay outside the runs."""

import json
import os
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from zerops_label.errors import UsageError
from zerops_label.review.server import DEFAULT_PORT
from zerops_label.review.server.environment import last_lines, server_python
from zerops_label.storage import DiskStorage

_LOGIN, _ADDRESS, _LOG, _LOCK = "login.json", "address", "server.log", "lock"
_SETTINGS = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "DISABLE_SIGNUP_WITHOUT_LINK": "true",
    "ALLOWED_HOSTS": "127.0.0.1,localhost",
    "CORS_ALLOW_ALL_ORIGINS": "false",
}
# No others: Label Studio would read such common variables as HOST, DEBUG and PASSWORD.
_INHERITED = ("PATH", "LANG", "LC_ALL", "TMPDIR", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class Login:
    email: str = "reviewer@localhost"
    password: str = field(default_factory=lambda: secrets.token_hex(10), repr=False)
    token: str = field(default_factory=lambda: secrets.token_hex(20), repr=False)


@dataclass(frozen=True)
class LocalServer:
    url: str
    login: Login
    process: subprocess.Popen[bytes] | None  # None where another command runs it

    def wait(self) -> None:
        """Returns only by an interrupt, or at once if another command runs the server."""
        if self.process:
            self.process.wait()
            raise _stopped()


def server_folder() -> Path:
    return user_data_path("zerops-label") / "label-studio"


def has_ever_run() -> bool:
    return (server_folder() / _LOGIN).exists()


@contextmanager
def local_server(tell: Callable[[str], None], port: int = DEFAULT_PORT) -> Iterator[LocalServer]:
    """The server that is running, or else one that runs until the block ends."""
    folder = server_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock, process = FileLock(folder / _LOCK, blocking=False), None
    with ExitStack() as stack:
        while True:
            if not process:
                with suppress(Timeout):
                    stack.enter_context(lock)
                    process = stack.enter_context(_running(folder, port, tell))
            with suppress(FileNotFoundError):
                if (url := (folder / _ADDRESS).read_text()).endswith("\n"):
                    break
            if process and process.poll() is not None:
                raise _stopped()
            time.sleep(0.1)
        yield LocalServer(url.strip(), _login(folder), process)


@contextmanager
def _running(folder: Path, port: int, tell: Callable[[str], None]) -> Iterator[subprocess.Popen[bytes]]:
    (folder / _ADDRESS).unlink(missing_ok=True)
    python, login = server_python(tell), _login(folder)
    secret = {"USERNAME": login.email, "PASSWORD": login.password, "USER_TOKEN": login.token}
    settings = {**_SETTINGS, **secret, "BASE_DATA_DIR": str(folder)}
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment |= {"HOME": str(folder)} | {f"LABEL_STUDIO_{name}": value for name, value in settings.items()}
    tell("Starting Label Studio.")
    command = [str(python), "-I", "-u", str(Path(__file__).with_name("serve.py")), str(port), _ADDRESS]
    with (
        (folder / _LOG).open("wb") as log,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=folder,
            env=environment,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process
        finally:
            (folder / _ADDRESS).unlink(missing_ok=True)


def _login(folder: Path) -> Login:
    if not (path := folder / _LOGIN).exists():
        DiskStorage(folder).put(_LOGIN, json.dumps(asdict(Login()), indent=2).encode())
        path.chmod(0o600)
    return Login(**json.loads(path.read_bytes()))


def _stopped() -> UsageError:
    log = server_folder() / _LOG
    ending = last_lines(log.read_text(errors="replace"))
    return UsageError(f"Label Studio has stopped. Its data is kept, so start it again. {log} ends:\n{ending}")
