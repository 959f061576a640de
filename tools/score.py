from typing import Annotated, Literal

from typer import Option

from texkit.base.errors import UsageError

from . import options
from .command import Command
from .output import before_text


@Command
def main(
    arguments: options.ModelAndImages = None,
    model: options.Models = None,
    method: options.Method = None,
    vary: Annotated[
        Literal["M", "alpha"],
        Option(help="With --method tests: score by the tests passed, or by the α at which M pass."),
    ] = "M",
    width: Annotated[
        float | None,
        Option(
            "-T",
            min=0,
            metavar="T",
            help="The width of the Parzen window, as a threshold of near(). [default: 0.65]",
        ),
    ] = None,
    output: options.TextOut = None,
    skip_bad: options.SkipBad = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Score whole images, patches or pyramids. With several models, name the best for each.

    Methods: bernoulli and mixture (from tk-prune), parzen (pyramids), contrast, tests and
    mahalanobis (tk-select), cascade (tk-train).

    \b
    Examples:
      tk-score face.zarr test-faces/ --method bernoulli > pos.tsv
      tk-score -m linen.zarr -m cork.zarr samples/
    """
    from texkit.base.progress import track
    from texkit.io.atomic import new_text
    from texkit.io.sources import open_inputs
    from texkit.io.tables import TableWriter
    from texkit.workflows.jobs import Scoring

    before_text(output, arguments)
    models, images = options.load_models(arguments, model)
    if vary == "alpha":
        if method not in (None, "tests"):
            raise UsageError("--vary is for --method tests")
        method = "tests-alpha"
    if width is not None:
        models = [m.with_width(width) for m in models]
    cutoffs = [m.threshold(m.method(method)) for m in models]
    accept = all(m.reports_accept for m in models)
    columns = ["image", "score"] + ["label"] * bool(model) + ["accept"] * accept
    batches = Scoring(models, method).inputs(
        open_inputs(images), skip_bad, options.mapper(scheduler)
    )
    with new_text(output) as stream:
        table = TableWriter(stream, columns, output)
        for names, scores in track(batches, "scoring"):
            best = zip(names, scores.max(1).tolist(), scores.argmax(1), strict=True)
            table.write(
                [name, score]
                + [models[k].labels[0]] * bool(model)
                + ([int(score >= cutoffs[k])] if accept else [])
                for name, score, k in best
            )
