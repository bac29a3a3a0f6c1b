"""Times the whole product on generated shapes, in about twenty minutes on two cores.

python -m benchmarks.sweep [start] [huge] [page] [growth] [--shapes 2] [--sizes TITLE...]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.sweep.corners import report_huge, report_page, report_start
from benchmarks.sweep.growth import report_growth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", nargs="*", help="default: all")
    parser.add_argument("--shapes", type=int, default=2, help="the usual count, for growth")
    parser.add_argument("--sizes", nargs="+", help="only these columns of growth")
    given = parser.parse_args()
    growth = partial(report_growth, shapes=given.shapes, only=given.sizes)
    reports = {"start": report_start, "huge": report_huge, "page": report_page, "growth": growth}
    if unknown := set(given.what) - reports.keys():
        parser.error(f"there is no {min(unknown)}")
    for name in given.what or reports:
        with tempfile.TemporaryDirectory() as scratch:
            reports[name](Path(scratch))


if __name__ == "__main__":
    main()
