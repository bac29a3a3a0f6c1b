"""Every setting that changes labels, each with its one default."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from zerops_label.errors import UsageError

UpAxis = Literal["x", "y", "z", "-x", "-y", "-z"]
Route = Literal["text-image", "detector"]
Method = Literal["fast", "paper", "sgpn"]
Granularity = Literal["coarse", "medium", "fine"]
GRANULARITIES: tuple[Granularity, ...] = get_args(Granularity)
Renderer = Literal["own", "pytorch3d"]
DEFAULT_CATEGORY = "Object"
INDEX_BITS = 17  # that the rasteriser has for a working point
MOST_POINTS = 1 << INDEX_BITS
MOST_SUPERPOINTS = 2**14
_PAPER_VIEWS, _STOCK_SAM_SIZE = 20, 1024
_ONLY_FOR = {
    "fast": ("agreement", "growth_rounds", "least_vote", "least_group_score", "group_overlap", "part_cost"),
    "paper": ("start_views", "extension", "merge_threshold"),
    "detector": ("least_box_score", "weigh_boxes"),
    "sgpn": ("trained",),
}
_FOR_TRAINED = {"method", "trained", "up", "remove_ground", "points"}


def _require(name: str, value: object, allowed: range | tuple[object, ...]) -> None:
    if value in allowed:
        return
    if isinstance(allowed, range):
        steps = f" in steps of {allowed.step}" if allowed.step > 1 else ""
        raise UsageError(f"`{name}` is from {allowed[0]} to {allowed[-1]}{steps}, not {value!r}.")
    raise UsageError(f"`{name}` is one of {', '.join(str(each) for each in allowed if each)}, not {value!r}.")


@dataclass(frozen=True)
class SegmentSettings:
    sam: str = "facebook/sam2.1-hiera-tiny"  # hub name, folder or file
    up: UpAxis | None = None  # None: what the file's format says, else y
    remove_ground: bool = False
    points: int = 100_000  # the most working points
    superpoints: int = 4000
    views: int = 14
    image_size: int = 448  # a multiple of 32; at 448 Hiera's attention windows need no padding
    prompts: int = 32  # in each view
    # Loose on purpose: SAM underrates its masks of small parts, and other views are the better judge.
    least_mask_quality: float = 0.1  # SAM's predicted IoU
    least_mask_stability: float = 0.6
    mask_overlap: float = 0.8  # IoU above which two masks of a view are one
    # The fast method alone:
    agreement: float = 0.5  # IoU, over what both see, at which a group takes a mask
    growth_rounds: int = 3
    least_vote: float = 0.4  # the share of a group's masks that must hold a superpoint
    least_group_score: float = 0.06
    group_overlap: float = 0.7  # IoU above which two groups are one
    part_cost: float = 0.015  # higher gives fewer parts
    method: Method = "fast"
    renderer: Renderer = "own"
    shading: bool = True  # else the points' colours are drawn as they are
    # The paper's method alone:
    start_views: int = 8
    extension: bool = True
    merge_threshold: float = 0.3  # IoU above which two groups are united
    trained: str | None = None  # the model's folder or URL, for the method sgpn

    def __post_init__(self) -> None:
        _require("up", self.up, (None, *get_args(UpAxis)))
        _require("points", self.points, range(1000, MOST_POINTS + 1))
        _require("superpoints", self.superpoints, range(10, MOST_SUPERPOINTS + 1))
        _require("views", self.views, range(1, 201))
        _require("image_size", self.image_size, range(64, 1025, 32))
        _require("prompts", self.prompts, range(1, 1025))
        _require("method", self.method, get_args(Method))
        _require("renderer", self.renderer, get_args(Renderer))
        _require("start_views", self.start_views, range(1, _PAPER_VIEWS + 1))
        for name in ("merge_threshold", "least_mask_stability"):
            if not 0 <= getattr(self, name) <= 1:
                raise UsageError(f"`{name}` is from 0 to 1, not {getattr(self, name)!r}.")
        if (self.method == "sgpn") != bool(self.trained):
            raise UsageError("The method sgpn, and no other, takes a `trained` model.")
        if self.method == "paper" and self.views != _PAPER_VIEWS:
            raise UsageError(f"The paper's method has {_PAPER_VIEWS} `views`, not {self.views}.")
        other = "fast" if self.method == "paper" else "paper"
        for name in _ONLY_FOR[other]:
            if getattr(self, name) != getattr(SegmentSettings, name):
                raise UsageError(f"`{name}` is a setting of the preset {other}, and would do nothing here.")

    @property
    def sam_size(self) -> int:
        """The side of the pictures as SAM gets them."""
        return _STOCK_SAM_SIZE if self.method == "paper" else self.image_size


@dataclass(frozen=True)
class NamingSettings:
    route: Route = "text-image"
    model: str = "google/siglip2-base-patch16-224"  # hub name, folder or file
    views: int = 6  # of those that the shape was segmented in
    cnvp: bool = True
    granularity: Granularity = "medium"  # of the parts that no name asks for
    # The detector route alone:
    least_box_score: float | None = None  # None: what suits the detector
    weigh_boxes: bool = True  # by score x IoU; else a box is one vote

    def __post_init__(self) -> None:
        _require("route", self.route, get_args(Route))
        _require("granularity", self.granularity, GRANULARITIES)
        _require("views", self.views, range(1, 201))


@dataclass(frozen=True)
class ExampleSettings:
    model: str = "facebook/dinov2-small"  # hub name or folder
    nearest: int = 8  # a shape is matched with so many of its category's examples

    def __post_init__(self) -> None:
        _require("nearest", self.nearest, range(1, 65))


@dataclass(frozen=True)
class Settings:
    segment: SegmentSettings = field(default_factory=SegmentSettings)
    naming: NamingSettings = field(default_factory=NamingSettings)
    examples: ExampleSettings = field(default_factory=ExampleSettings)

    def __post_init__(self) -> None:
        if self.segment.method != "fast" and self.naming.granularity != NamingSettings.granularity:
            raise UsageError(
                "The preset paper and a trained model make one cut, so they have no granularity."
            )

    @property
    def preset(self) -> str:
        """The one that these are nearest to, or sgpn."""
        is_best = self.segment.method == "fast" and self.segment.views >= _BEST.segment.views
        return "best" if is_best else self.segment.method

    @property
    def unused(self) -> set[str]:
        """The names of the settings that belong to another method or route."""
        if self.segment.trained:
            return {name for step in vars(self).values() for name in vars(step)} - _FOR_TRAINED
        used = (self.segment.method, self.naming.route)
        return {name for user, names in _ONLY_FOR.items() if user not in used for name in names}

    @property
    def is_light(self) -> bool:
        """The paper's method and a detector take many times the time and the memory."""
        return self.segment.method != "paper" and self.naming.route == "text-image"

    def with_model(self, location: str) -> "Settings":
        """For labelling with a trained model, which has little use for the rest."""
        kept = {name: getattr(self.segment, name) for name in _FOR_TRAINED - {"method", "trained"}}
        return Settings(SegmentSettings(**kept, method="sgpn", trained=location))

    def with_options(
        self,
        *,
        sam: str | None = None,
        up: UpAxis | None = None,
        detector: str | None = None,
        text_image: str | None = None,
        example_model: str | None = None,
        cnvp: bool | None = None,
        granularity: Granularity | None = None,
        **segment: object,
    ) -> "Settings":
        """These settings with the options that the user gave; None leaves a setting alone.

        `segment` takes any other field of SegmentSettings.
        """
        if detector and text_image:
            raise UsageError("Give a detector or a text-image model to name parts with, not both.")
        naming = _with_given(self.naming, cnvp=cnvp, granularity=granularity)
        if detector:
            naming = replace(naming, route="detector", model=detector)
        if text_image:
            naming = replace(naming, route="text-image", model=text_image)
        examples = _with_given(self.examples, model=example_model)
        return Settings(_with_given(self.segment, sam=sam, up=up, **segment), naming, examples)


def _with_given(settings: Any, **options: object) -> Any:
    if unknown := options.keys() - vars(settings).keys():
        raise UsageError(f"There is no option `{min(unknown)}`.")
    return replace(settings, **{name: value for name, value in options.items() if value not in (None, "")})


_PAPER = Settings(
    SegmentSettings(
        method="paper",
        sam="facebook/sam-vit-huge",
        superpoints=3000,
        views=_PAPER_VIEWS,
        image_size=800,
        shading=False,
        prompts=256,
        # As in SAM's automatic mode, where the overlap is that of the masks' boxes.
        least_mask_quality=0.88,
        least_mask_stability=0.95,
        mask_overlap=0.7,
    ),
    NamingSettings(route="detector", model="glip", views=_PAPER_VIEWS, weigh_boxes=False),
)
_BEST = Settings(SegmentSettings(superpoints=6500, views=28, prompts=48), NamingSettings(views=12))
PRESETS = {"fast": Settings(), "best": _BEST, "paper": _PAPER}
DEFAULT_PRESET = "fast"


def preset_settings(name: str) -> Settings:
    if name not in PRESETS:
        raise UsageError(f"There is no preset {name!r}. The presets are: {', '.join(PRESETS)}.")
    return PRESETS[name]
