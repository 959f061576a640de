"""What a dataclass needs in order to be kept in a store."""

from typing import Any, ClassVar


class Record:
    """Its fields are its store: arrays become arrays, and the others settings.

    A field may also be a dataclass, or a tuple or dict of those or of arrays. A store that lacks a
    field gets its default; where a default may be retuned, `upgrade` spells out the old value.
    """

    kind: ClassVar[str]

    @classmethod
    def upgrade(cls, fields: dict[str, Any], version: int) -> None:
        """Edit the nested fields of an older version of this kind into today's."""

    def is_sound(self) -> bool:
        """Whether its fields fit each other. Kernels check no index, and stores can be edited."""
        return True
