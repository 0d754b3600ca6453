"""How a fit reports its progress: it calls a function with its stage after each iteration."""

from collections.abc import Callable

Progress = Callable[[str], None]


def silent(stage: str) -> None:
    """The `Progress` that shows nothing."""
