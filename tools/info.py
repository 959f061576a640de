from typing import Annotated

from typer import Option

from . import options
from .command import Command
from .output import before_text


@Command
def main(
    store: options.StoreIn = None,
    dump: Annotated[
        bool, Option("--dump", "--full", help="Print every value of every array too.")
    ] = False,
    output: options.TextOut = None,
) -> None:
    """Describe a store: its kind, settings, arrays and history.

    \b
    Example:
      tk-info face.zarr
    """
    from texkit.io.atomic import new_text
    from texkit.io.describe import describe
    from texkit.io.store import Store

    before_text(output)
    opened = Store(store)
    with new_text(output) as stream:
        stream.writelines(f"{line}\n" for line in describe(opened, dump))
