"""Central intervals."""


def tails(level: float) -> list[float]:
    """The quantiles that bound a central interval."""
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.9, got {level!r}.")
    return [(1 - level) / 2, (1 + level) / 2]
