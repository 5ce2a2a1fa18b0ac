"""An enum for things that the user chooses among."""

from enum import Enum


class Labelled(Enum):
    """Code compares the members. Only widgets read the label, so its wording is free to change."""

    @property
    def label(self) -> str:
        return str(self.value)
