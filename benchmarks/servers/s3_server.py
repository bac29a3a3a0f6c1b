"""A real S3 server on loopback, for benchmarks and tests: SeaweedFS, from PATH or conda-forge."""

import json
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from pyarrow import fs

from benchmarks.servers.conda_forge import installed

BUCKET = "shapes"
_SERVICES = ("master", "volume", "filer", "s3")


@dataclass(frozen=True)
class S3Server:
    environment: dict[str, str]  # all that a client needs
    files: fs.S3FileSystem  # paths are bucket/key

    def upload(self, folder: Path, url: str) -> None:
        root = url.removeprefix("s3://")
        for path in filter(Path.is_file, folder.rglob("*")):
            with self.files.open_output_stream(
                f"{root}/{path.relative_to(folder)}", compression=None
            ) as file:
                file.write(path.read_bytes())


def find_weed() -> Path | None:
    """None if there is neither SeaweedFS nor a micromamba to install it with."""
    if found := shutil.which("weed"):
        return Path(found)
    folder = installed("seaweedfs", "seaweedfs")
    return folder and folder / "bin" / "weed"


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


@contextmanager
def s3_server(
    weed: Path, folder: Path, host: str = "127.0.0.1", wait_for_writes: bool = True
) -> Iterator[S3Server]:
    """With one empty bucket, BUCKET.

    After its first write, SeaweedFS 4.18 holds up every other until it is 15 s old. No flag changes that.
    """
    folder.mkdir(parents=True, exist_ok=True)
    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    credentials = [{"accessKey": key, "secretKey": secret}]
    owner = {"name": "owner", "credentials": credentials, "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "users.json").write_text(json.dumps({"identities": [owner]}))
    flags = [f"{service}.{kind}" for service in _SERVICES for kind in ("port", "port.grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = [
        str(weed),
        "server",
        "-s3",
        "-dir=.",
        f"-ip={host}",
        f"-ip.bind={host}",
        "-s3.config=users.json",
        "-s3.port.iceberg=0",
        "-s3.localSocket=s3.sock",
        "-filer.localSocket=filer.sock",
        "-filer.saveToFilerLimit=16384",
        "-master.telemetry=false",
        "-master.raftHashicorp",  # elects itself in a second or two
        "-master.volumeSizeLimitMB=256",
        "-volume.max=0",
        *(f"-{flag}={port}" for flag, port in ports.items()),
    ]
    endpoint = f"http://{host}:{ports['s3.port']}"
    environment = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stderr=log, stdout=log) as server,
    ):
        try:
            yield S3Server(environment, _first_bucket(environment, server, folder / "log", wait_for_writes))
        finally:
            server.kill()
            for service in _SERVICES:  # it has no flag for where these go
                Path(f"/tmp/seaweedfs-{service}-grpc-{ports[f'{service}.port.grpc']}.sock").unlink(
                    missing_ok=True
                )


def _first_bucket(
    environment: dict[str, str], server: subprocess.Popen[bytes], log: Path, wait_for_writes: bool
) -> fs.S3FileSystem:
    with patch.dict("os.environ", environment):
        files = fs.S3FileSystem(
            access_key=environment["AWS_ACCESS_KEY_ID"],
            secret_key=environment["AWS_SECRET_ACCESS_KEY"],
            region=environment["AWS_REGION"],
            endpoint_override=environment["AWS_ENDPOINT_URL"],
            allow_bucket_creation=True,
            allow_delayed_open=True,
            request_timeout=60,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
        )
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            files.create_dir(BUCKET)
            for _ in range(2 if wait_for_writes else 0):
                with files.open_output_stream(f"{BUCKET}/.ready") as file:
                    file.write(bytes(100_000))  # too large for the filer alone
                files.delete_file(f"{BUCKET}/.ready")
            return files
        except OSError:
            time.sleep(0.2)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
