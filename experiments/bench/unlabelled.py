"""From five labelled photos: what the rest give without their boxes, and with the boxes of five.

python -m experiments.bench.unlabelled [unlabelled] [to-label] [SET]...

The fully labelled models are those of `make bench-objects`, where it has left them.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from experiments.bench.measure import DATA, OUT, command, header, row

FEW = 5
HERE = OUT / "unlabelled"
HERE.mkdir(exist_ok=True)


class Job:
    def __init__(self, name: str) -> None:
        self.name, self.folder = name, (DATA / "objects" / name).resolve()
        self.header, *lines = (self.folder / "train.tsv").read_text().splitlines()
        self.rows: dict[str, list[str]] = {}
        for line in lines:
            self.rows.setdefault(str(self.folder / line.split("\t")[0]), []).append(line)
        self.order = np.random.default_rng(0).permutation(sorted(self.rows)).tolist()
        self.few, self.rest = self.order[:FEW], HERE / f"{name}-rest.txt"
        self.rest.write_text("\n".join(self.order[FEW:]))

    def train(self, kind: str, photos: list[str], options: str = "") -> Path:
        table, model = HERE / f"{self.name}-{kind}.tsv", HERE / f"{self.name}-{kind}.zarr"
        lines = [f"{self.folder}/{line}" for photo in photos for line in self.rows[photo]]
        table.write_text("\n".join([self.header, *lines]))
        command(f"tk-train -q {table} {options} -o {model} 2> /dev/null")
        return model

    def ap(self, model: Path) -> float:
        """Over all the set's classes, though five photos may lack some."""
        test = self.folder / "test.tsv"
        column = self.header.split("\t").index("label")
        lines = (line.split("\t") for own in self.rows.values() for line in own)
        labels = " ".join({f"--label '{cells[column]}'" for cells in lines if cells[column]})
        line = f"tk-scan -q {model} {test} --all | tk-roc -q --truth {test} {labels} --json"
        return json.loads(subprocess.check_output(line, shell=True, stderr=subprocess.DEVNULL))[
            "ap"
        ]

    def fully_labelled(self) -> Path:
        made = OUT / "objects" / f"{self.name}.zarr"
        return made if made.exists() else self.train("all", self.order)


def main(words: list[str]) -> None:
    names = sorted(path.name for path in (DATA / "objects").iterdir() if path.is_dir())
    parts = [part for part in ("unlabelled", "to-label") if part in words] or [
        "unlabelled",
        "to-label",
    ]
    columns = {
        "unlabelled": ["`--unlabelled`"],
        "to-label": ["5 more, at random", "5 more, `--to-label`"],
    }
    header("Set", "5 photos", *(c for part in parts for c in columns[part]), "All labelled")
    table = []
    for job in map(Job, [name for name in names if name in words] or names):
        models = [job.train("few", job.few)]
        if "unlabelled" in parts:
            models.append(job.train("more", job.few, f"--unlabelled {job.rest}"))
        if "to-label" in parts:
            listed = subprocess.check_output(["tk-scan", models[0], job.rest, f"--to-label={FEW}"])
            chosen = [line.split("\t")[0] for line in listed.decode().splitlines()[1:]]
            models += [
                job.train("random", job.order[: 2 * FEW]),
                job.train("chosen", job.few + chosen),
            ]
        table.append([job.ap(model) for model in (*models, job.fully_labelled())])
        row(job.name, *(f"{ap:.3f}" for ap in table[-1]))
    row("Mean", *(f"{ap:.3f}" for ap in np.mean(table, 0)))


if __name__ == "__main__":
    main(sys.argv[1:])
