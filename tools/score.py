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
    part: options.Part = None,
    input_format: options.InputFormat = None,
    output: options.TextOut = None,
    skip_bad: options.SkipBad = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Score whole images, patches or pyramids. With several classes, name the best for each.

    Methods: bernoulli and mixture (from tk-prune), parzen (pyramids), contrast, tests and
    mahalanobis (tk-select), cascade and network (tk-train).

    \b
    Examples:
      tk-score face.zarr test-faces/ --method bernoulli > pos.tsv
      tk-score -m linen.zarr -m cork.zarr samples/
    """
    from texkit.io.inputs import Reading
    from texkit.io.sources import open_inputs
    from texkit.workflows.scoring import Scoring

    before_text(output)
    models, images = options.load_models(arguments, model)
    if vary == "alpha":
        if method not in (None, "tests"):
            raise UsageError("--vary is for --method tests")
        method = "tests-alpha"
    if width is not None:
        models = [m.with_width(width) for m in models]
    inputs = open_inputs(images, reading=Reading(part, input_format, held_out=True))
    Scoring(models, method).write(inputs, output, bool(model), skip_bad, options.mapper(scheduler))
