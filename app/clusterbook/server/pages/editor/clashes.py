"""What two edits both changed, in different ways, and which side the user chose for each."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

Side = Literal["mine", "theirs"]
Value = TypeVar("Value")


@dataclass(frozen=True)
class Clash:
    what: str
    mine: Any  # None where that side removed it.
    theirs: Any

    @property
    def field_name(self) -> str:
        """Depends on both values, so that a choice never carries over to a clash that nobody saw."""
        return "choice-" + hashlib.sha256(ascii(self).encode()).hexdigest()[:16]


@dataclass
class Clashes:
    """Collects the clashes of one merge. A merge with any left `undecided` must not be used."""

    choice_for: Callable[[Clash], Side | None]
    found: list[Clash] = field(default_factory=list)
    undecided: int = 0

    def merge(
        self,
        what: str,
        base: Value,
        mine: Value,
        theirs: Value,
        describe: Callable[[Value], Any] = lambda value: value,
    ) -> Value:
        """The value of the side that changed it, or of the chosen side if both did."""
        if not both_changed(base, mine, theirs):
            return theirs if mine == base else mine
        return theirs if self.choose(Clash(what, describe(mine), describe(theirs))) == "theirs" else mine

    def choose(self, clash: Clash) -> Side | None:
        self.found.append(clash)
        side = self.choice_for(clash)
        if side is None:
            self.undecided += 1
        return side


def both_changed(base: object, mine: object, theirs: object) -> bool:
    """Whether each side changed the value, and not in the same way."""
    return base != mine and base != theirs and mine != theirs
