"""Pushes and pulls many tasks through a real Label Studio, whose data is kept in a temporary folder.

python -m benchmarks.review_scale RUN [--tasks 2000]
"""

import argparse
import os
import tempfile
from pathlib import Path

import httpx

from benchmarks.measured import measure
from benchmarks.repeated_run import repeat_run
from zerops_label.review.project import Server, open_project
from zerops_label.review.server.local import LocalServer, local_server
from zerops_label.runs import RunFolder


def submit_all(local: LocalServer, run: Path) -> None:
    """Each task comes back with its first part under the first name."""
    headers = {"Authorization": f"Token {local.login.token}"}
    with (
        httpx.Client(base_url=local.url, headers=headers, trust_env=False, timeout=60) as api,
        open_project(Server.of_local(local), RunFolder.open(run), create=False) as project,
    ):
        for task in project.tasks():
            result = dict(task["predictions"][0])["result"]
            result[0]["value"]["polygonlabels"] = [task["data"]["names"][0]["value"]]
            api.post(f"/api/tasks/{task['id']}/annotations/", json={"result": result}).raise_for_status()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a finished run, whose shapes are repeated")
    parser.add_argument("--tasks", type=int, default=2000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_DATA_HOME"] = scratch
        with local_server(print, port=0) as local:
            for count in (options.tasks // 20, options.tasks):
                repeat_run(RunFolder.open(options.run), count, run := Path(scratch, str(count)))
                for step in ("push", "push again", "pull", "pull again"):
                    if step == "pull":
                        submit_all(local, run)
                    usage = measure("zerops_label", "review", step.split()[0], run)
                    print(
                        f"{count:6,} tasks, {step:10} {usage.seconds:6.1f} s, "
                        f"{usage.seconds / count * 1000:4.0f} ms a task, {usage.peak / 1e6:4.0f} MB",
                        flush=True,
                    )
                folder = RunFolder.open(run)
                print(f"{sum(map(folder.is_reviewed, folder.shapes())):6,} shapes are reviewed")
        size = sum(file.stat().st_size for file in Path(scratch).rglob("*.sqlite3"))
        print(f"The server's database: {size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
