"""Every setting that changes labels, each with its one default."""

from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from zerops_label.errors import UsageError

UpAxis = Literal["x", "y", "z", "-x", "-y", "-z"]
DEFAULT_CATEGORY = "Object"


@dataclass(frozen=True)
class SegmentSettings:
    sam: str = "facebook/sam2.1-hiera-tiny"  # hub name or folder
    up: UpAxis | None = None  # None: what the file's format says, else y


@dataclass(frozen=True)
class NamingSettings:
    route: Literal["text-image", "detector"] = "text-image"
    model: str = "google/siglip2-base-patch16-224"  # hub name or folder


@dataclass(frozen=True)
class Settings:
    segment: SegmentSettings = field(default_factory=SegmentSettings)
    naming: NamingSettings = field(default_factory=NamingSettings)

    def with_options(
        self,
        *,
        sam: str | None = None,
        up: UpAxis | None = None,
        detector: str | None = None,
        text_image: str | None = None,
    ) -> "Settings":
        """These settings with the options that the user gave; None leaves a setting alone."""
        if detector and text_image:
            raise UsageError("Give a detector or a text-image model to name parts with, not both.")
        if up is not None and up not in get_args(UpAxis):
            raise UsageError(f"The up axis is one of {', '.join(get_args(UpAxis))}, not {up!r}.")
        naming = self.naming
        if detector:
            naming = replace(naming, route="detector", model=detector)
        if text_image:
            naming = replace(naming, route="text-image", model=text_image)
        return Settings(replace(self.segment, sam=sam or self.segment.sam, up=up or self.segment.up), naming)


PRESETS = {"fast": Settings()}
DEFAULT_PRESET = "fast"


def preset_settings(name: str) -> Settings:
    if name not in PRESETS:
        raise UsageError(f"There is no preset {name!r}. The presets are: {', '.join(PRESETS)}.")
    return PRESETS[name]
