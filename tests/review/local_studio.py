import json
import re
import signal
import subprocess
import sys

import httpx
import psutil

from zerops_label.review.server.local import server_folder


class LocalStudio:
    """`review start`, left running. The first start installs Label Studio."""

    def __init__(self, run, *options):
        self.run, self._options = run, options
        self.start()

    def start(self):
        command = [sys.executable, "-m", "zerops_label", "review", "start", self.run, *self._options]
        self.command = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.output = ""
        for line in self.command.stdout:
            self.output += line
            if "Ctrl-C stops" in line:
                break
        assert "Password: " in self.output, self.output
        self.url = re.search(r"Open (http://[^/]+)", self.output)[1]
        self.email, self.password = (
            re.search(rf"{word}: (\S+)", self.output)[1] for word in ("Email", "Password")
        )
        self.token = json.loads((server_folder() / "login.json").read_text())["token"]
        self.process = psutil.Process(self.command.pid).children()[0]
        headers = {"Authorization": f"Token {self.token}"}
        self.api = httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=120)

    def stop(self):
        self.api.close()
        self.command.send_signal(signal.SIGTERM)
        return self.command.communicate()[0]

    def project(self, run):
        mark = (run / "review-id").read_text()
        projects = self.api.get("/api/projects/", params={"page_size": 100}).json()["results"]
        (id,) = (project["id"] for project in projects if mark in project["description"])
        return id

    def tasks(self, run):
        query = {"project": self.project(run), "fields": "all", "page_size": 1000}
        return self.api.get("/api/tasks/", params=query).json()["tasks"]

    def submit(self, task, result, **more):
        self.api.post(
            f"/api/tasks/{task['id']}/annotations/", json={"result": result, **more}
        ).raise_for_status()
