"""The part of `results.json` that charts are drawn from. No check reads it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Series:
    """A run's samples, at even steps. Each value covers the time since the one before it."""

    time: list[float]
    """When each step ends."""
    goodput: dict[str, list[float]]
    """By job."""
    planes: dict[str, list[float]]
    """Goodput, by plane."""
    paths: dict[str, list[int]]
    """Data packets, by the spine that they crossed; or by plane, like p0, within a leaf."""
    packets: dict[str, list[int]]
    """Those trimmed (`trims`) and resent (`resends`)."""
