"""What the user asks of an export."""

from dataclasses import dataclass

from zerops_label.errors import UsageError

DEFAULT_SPLIT = "80/10/10"
PARTNET_POINTS = 10_000
POINT_COUNTS = range(16, 100_001)


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    split: str = DEFAULT_SPLIT  # the shares of train, val and test, or a folder of lists
    points: int | None = None  # None: PARTNET_POINTS for partnet, and every point for partnete
    reviewed_only: bool = False
    min_confidence: float = 0  # of a shape; a reviewed one always passes
    categories: tuple[str, ...] = ()  # empty: all

    def __post_init__(self) -> None:
        if self.points is not None and self.points not in POINT_COUNTS:
            raise UsageError(
                f"--points is from {POINT_COUNTS[0]} to {POINT_COUNTS[-1]:,}, not {self.points}."
            )
        if not 0 <= self.min_confidence <= 1:
            raise UsageError(f"--min-confidence is from 0 to 1, not {self.min_confidence}.")
        # Paths, sets and NumPy's numbers become what the data card can hold.
        vars(self).update(
            split=str(self.split),
            points=self.points and int(self.points),
            reviewed_only=bool(self.reviewed_only),
            min_confidence=float(self.min_confidence),
            categories=(self.categories,) if isinstance(self.categories, str) else tuple(self.categories),
        )
