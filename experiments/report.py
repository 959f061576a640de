"""Print figures for pairs of score tables beside a paper's, and draw their curves together.

python -m experiments.report FOLDER PLOT TITLE NAME[=THE PAPER'S FIGURE]...
python -m experiments.report --accepted FOLDER TITLE NAME...
"""

import csv
import sys
from pathlib import Path
from statistics import fmean

from texkit.io.inputs import Input
from texkit.io.tables import read_scores
from texkit.metrics.curves import Curve, roc
from texkit.show.curves import plot_roc
from texkit.show.figures import save


def report(curves: dict[str, Curve], plot: Path, title: str, published: dict[str, str]) -> None:
    print(f"\n{title} ({plot})")
    heading = f"{'':24}{'AUC':>7}{'EER':>8}{'at 1.2%':>9}{'at 5%':>8}"
    print(heading + "   published" * any(published.values()))
    for name, c in curves.items():
        figures = f"{c.auc():7.3f}{c.eer():8.1%}{c.recall_at(0.012):9.1%}{c.recall_at(0.05):8.1%}"
        print(f"{name:24}{figures}   {published.get(name, '')}")
    save(plot_roc(curves, title), str(plot))


def main(folder: str, plot: str, title: str, *entries: str) -> None:
    published = dict(entry.partition("=")[::2] for entry in entries)

    def scores(name: str, side: str) -> list[float]:
        return read_scores(Input(f"{folder}/{name}.{side}.tsv", "scores"))

    curves = {name: roc(scores(name, "pos"), scores(name, "neg")) for name in published}
    report(curves, Path(folder, plot), title, published)


def accepted(folder: str, title: str, *names: str) -> None:
    """The shares of the objects and of the backgrounds that tk-score accepted."""

    def share(name: str, side: str) -> float:
        with open(f"{folder}/{name}.{side}.tsv", encoding="utf-8", newline="") as table:
            return fmean(int(row["accept"]) for row in csv.DictReader(table, delimiter="\t"))

    print(f"\n{title}\n{'':24}{'objects':>9}{'others':>8}")
    for name in names:
        print(f"{name:24}{share(name, 'pos'):9.1%}{share(name, 'neg'):8.1%}")


if __name__ == "__main__":
    if sys.argv[1] == "--accepted":
        accepted(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
