"""Which settings and weights a command works with, given those that the run already has."""

from dataclasses import dataclass, field, replace
from typing import Any

from zerops_label.errors import UsageError
from zerops_label.models.weights import fetch_model, local_model
from zerops_label.runs.manifest import MODEL_FIELDS, Recipe
from zerops_label.settings import DEFAULT_PRESET, Granularity, Settings, UpAxis, preset_settings
from zerops_label.storage import Place, open_storage


@dataclass(frozen=True)
class SettingOptions:
    """None where the user did not say."""

    preset: str | None = None
    sam: str | None = None
    up: UpAxis | None = None
    detector: str | None = None
    text_image: str | None = None
    example_model: str | None = None
    cnvp: bool | None = None
    segment: dict[str, object] = field(default_factory=dict)  # other fields of SegmentSettings
    model: Place | None = None  # a trained one
    granularity: Granularity | None = None

    def applied_to(self, earlier: Settings | None) -> Settings:
        """An option left out keeps the run's setting, so that forgetting it changes nothing."""
        if not earlier or self.preset not in (None, earlier.preset):
            earlier = preset_settings(self.preset or DEFAULT_PRESET)
        if self.model is not None:
            earlier = earlier.with_model(open_storage(self.model).location())
        if earlier.segment.trained and self._has_zero_shot_options:
            raise UsageError(
                "A trained model does the segmenting and the naming, so the options of presets, SAM, "
                "renderers and namers do not go with it."
            )
        return earlier.with_options(
            sam=_anchored(self.sam),
            up=self.up,
            detector=_anchored(self.detector),
            text_image=_anchored(self.text_image),
            example_model=_anchored(self.example_model),
            cnvp=self.cnvp,
            granularity=self.granularity,
            **self.segment,
        )

    def say_all_of(self, settings: Settings) -> bool:
        """Whether a new run would get these settings too."""
        preset = "sgpn" if self.model else self.preset or DEFAULT_PRESET
        return preset == settings.preset and self.applied_to(None) == settings

    @property
    def _has_zero_shot_options(self) -> bool:
        models = self.preset, self.sam, self.detector, self.text_image, self.example_model
        segment = (value for name, value in self.segment.items() if name != "remove_ground")
        return any(option is not None for option in (*models, self.cnvp, *segment))


def _anchored(model: str | None) -> str | None:
    """Actors and later commands have other working folders."""
    return model and str(local_model(model) or model)


def model_of(recipe: Recipe) -> str:
    return next(recipe.settings[name] for name in MODEL_FIELDS if recipe.settings.get(name))


def following(recipe: Recipe, earlier: Recipe) -> Recipe:
    """The recipe with the earlier revision, if it is sure to be the same: weights on disk can change."""
    model = model_of(recipe)
    unchanged = model == model_of(earlier) and not local_model(model)
    return replace(recipe, revision=earlier.revision if unchanged else None)


def with_weights(recipe: Recipe) -> Recipe:
    """The recipe with the revision on this machine, which is downloaded if need be."""
    return replace(recipe, revision=fetch_model(model_of(recipe)).revision)


def differences(earlier: Recipe, recipe: Recipe) -> str:
    """In words, for two recipes whose fingerprints differ."""
    names = dict.fromkeys([*earlier.settings, *recipe.settings])
    changes = [(name, earlier.settings.get(name), recipe.settings.get(name)) for name in names]
    if model_of(earlier) == model_of(recipe) and recipe.revision:
        changes.append((f"the revision of {model_of(recipe)}", earlier.revision, recipe.revision))
    return "; ".join(
        f"{name} was {_shown(old)}, now {_shown(new)}" for name, old, new in changes if old != new
    )


def unusual_settings(settings: Settings) -> str:
    """The preset and the settings that are not the defaults, in words."""
    if trained := settings.segment.trained:
        given = {"model": trained, "up": settings.segment.up, "remove_ground": settings.segment.remove_ground}
        return ", ".join(f"{name} = {value}" for name, value in given.items() if value)
    preset = settings.preset
    changes = [
        f"{name} = {_shown(value)}"
        for step, usual in vars(preset_settings(preset)).items()
        for name, value in vars(getattr(settings, step)).items()
        if value != getattr(usual, name)
    ]
    return ", ".join(changes if preset == DEFAULT_PRESET else [f"preset = {preset}", *changes])


def refuse_to_mix(earlier: Recipe, recipe: Recipe, run: Place) -> None:
    if recipe.fingerprint != earlier.fingerprint:
        raise UsageError(
            f"{run} was segmented with other settings: {differences(earlier, recipe)}. "
            "Give a new --out folder for the new settings. To go on with this run, leave the option out, "
            "and use the weights and the version of zerops-label that began it."
        )


def _shown(value: Any) -> str:
    return "not set" if value is None else str(value)
