"""Times the Python API in a process of its own, with the models loaded, and prints the seconds as JSON.

python -m benchmarks.sweep.api label FILE
python -m benchmarks.sweep.api calls FILE --names NAME... --run RUN --export EXPORT
"""

import argparse
import json
from collections.abc import Callable
from functools import partial

from benchmarks.measured import seconds_of
from benchmarks.sweep.rings import CATEGORY, Size
from zerops_label import Labeller, PartDataset
from zerops_label.runs import RunFolder
from zerops_label.shapes.readers import read_shape


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["label", "calls"])
    parser.add_argument("file")
    parser.add_argument("--names", nargs="+", default=Size().names)
    parser.add_argument("--run")
    parser.add_argument("--export")
    given, labeller = parser.parse_args(), Labeller(device="cpu")
    label = partial(labeller.label, given.file, given.names, category=CATEGORY)
    labelled = label()
    calls: dict[str, Callable[[], object]] = {"label": label}
    if given.what == "label":
        calls["read"] = partial(read_shape, given.file)
    else:
        rename = partial(labeller.rename, labelled, given.names[::-1], category=CATEGORY)
        run, examples = RunFolder.open(given.run), labeller.learn(labelled)
        calls |= {
            "rename": rename,
            "learn": partial(labeller.learn, labelled),
            "rename(examples)": partial(rename, examples=examples),
            "RunFolder.load, all": lambda: [len(run.load(entry).semantic_seg) for entry in run.done()],
            "PartDataset, all": lambda: [len(item) for item in PartDataset(given.export)],
        }
    print(json.dumps({name: seconds_of(call) for name, call in calls.items()}))


if __name__ == "__main__":
    main()
