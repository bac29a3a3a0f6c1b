"""Times a PartNet export against h5py alone, and shows how its memory grows with the shapes.

python -m benchmarks.export RUN [--shapes 10000]
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import h5py

from benchmarks.measured import measure
from benchmarks.repeated_run import repeat_run
from zerops_label.runs import RunFolder


def time_h5py(export: Path, scratch: Path) -> float:
    """Seconds to write every dataset again from memory, with the same chunks and compression."""
    seconds = 0.0
    for path in export.rglob("*.h5"):
        with h5py.File(path) as source, h5py.File(scratch, "w") as copy:
            for name, dataset in source.items():
                array, level = dataset[:], dataset.compression_opts
                start = time.perf_counter()
                copy.create_dataset(
                    name, data=array, chunks=dataset.chunks, compression="gzip", compression_opts=level
                )
                copy.flush()
                seconds += time.perf_counter() - start
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a finished run, whose shapes are repeated")
    parser.add_argument("--shapes", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run, out = Path(scratch, "run"), Path(scratch, "export")
        print("shapes   seconds   ms a shape   peak MB")
        for count in (options.shapes // 100, options.shapes // 10, options.shapes):
            for folder in (run, out):
                shutil.rmtree(folder, ignore_errors=True)
            repeat_run(RunFolder.open(options.run), count, run)
            ours = measure("zerops_label", "export", run, "--format", "partnet", "--out", out)
            each = 1000 * ours.seconds / count
            print(f"{count:6} {ours.seconds:9.1f} {each:12.1f} {ours.peak / 1e6:9.0f}", flush=True)
        size = sum(path.stat().st_size for path in out.rglob("*"))
        alone = time_h5py(out, Path(scratch, "copy.h5"))
    print(f"{size / count / 1e6:.2f} MB a shape. h5py alone takes {alone:.1f} s.")
    cores = ours.own_cpu / ours.seconds
    print(f"The export has {alone / ours.seconds:.2f}x its speed, with {cores:.1f} cores busy.")


if __name__ == "__main__":
    main()
