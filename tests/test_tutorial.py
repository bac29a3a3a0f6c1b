"""Gives the tutorial's commands as they are written, and plays its reviewer."""

import json
import re
import shlex
from pathlib import Path

from tests.commands import call
from tests.review.local_studio import LocalStudio
from tests.review.reviewers import regions

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"


def review(run, *options):
    studio = LocalStudio(run, *options)
    try:
        for task in studio.tasks(run):
            studio.submit(task, regions(task))
    finally:
        studio.stop()


def test_the_tutorial_goes_around_the_loop(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    lines = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)).splitlines()
    for program, *words in map(shlex.split, lines):
        assert program == "zerops-label"
        if words[:2] == ["review", "start"]:
            review(Path(words[2]), *words[3:])
        else:
            last = call(*words)

    assert json.loads(Path("dataset/data-card.partnet.json").read_text())["reviewed"] == 3
    assert Path("model/curves.png").is_file() and Path("trained/report/index.html").is_file()
    shapes, average_iou, *_ = map(float, last.stdout.partition("Mean of categories")[2].split()[:4])
    assert shapes == 20 and average_iou > 35
