"""How good the labels are, and why. Average IoU comes with that of each half of the categories.

python -m benchmarks.quality stages|weights DATA --cache DIR
python -m benchmarks.quality captures DATA --cache DIR [--only NAME...]
python -m benchmarks.quality ground DATA
python -m benchmarks.quality meshes DATA --of MESHES
python -m benchmarks.quality run DATA --of RUN
"""

import argparse
from pathlib import Path

from benchmarks.quality.captures import CAPTURES
from benchmarks.quality.cases import average_iou, load_cases
from benchmarks.quality.ground import report_ground
from benchmarks.quality.meshes import report_meshes
from benchmarks.quality.runs import report_run
from benchmarks.quality.stages import report_stages
from benchmarks.quality.weights import report_weights
from zerops_label import Labeller, Settings
from zerops_label.runs import RunFolder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["stages", "weights", "captures", "ground", "meshes", "run"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("quality-cache"), help="for SAM's masks")
    parser.add_argument("--only", nargs="+", choices=CAPTURES, default=list(CAPTURES))
    parser.add_argument("--of", type=Path)
    given, settings = parser.parse_args(), Settings()
    if given.what == "ground":
        report_ground(given.data)
    elif given.what == "meshes":
        report_meshes(given.data, given.of, Labeller(settings))
    elif given.what == "run":
        report_run(given.data, RunFolder.open(given.of))
    elif given.what == "captures":
        for name in given.only:
            cases = load_cases(given.data, settings, given.cache, CAPTURES[name])
            print(average_iou(cases, [case.result(settings.segment) for case in cases]), name, flush=True)
    else:
        report = report_stages if given.what == "stages" else report_weights
        report(load_cases(given.data, settings, given.cache), settings.segment)


if __name__ == "__main__":
    main()
