"""What a store says of how it was made."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from texkit.io.writer import Writer

History = list[dict[str, Any]]

# Opens a store of some kind and history. A workflow calls it before the work, so that a bad
# output fails at once.
Output = Callable[[str, History], AbstractContextManager["Writer"]]


def step(tool: str, *earlier: Sequence[dict[str, Any]], **settings: Any) -> History:
    """The history of a store that this tool makes from others."""
    return [*(entry for past in earlier for entry in past), {"tool": tool, "settings": settings}]
