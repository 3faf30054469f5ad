"""How LMBF-Net is trained: as its paper says, tuned for a short run on a CPU, or for cameras that it will not see."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from fundus_core.errors import check_choice
from fundus_core.imaging.settings import Augmentation, Preprocessing
from fundus_core.imaging.tiling import MULTIPLE
from fundus_core.models.card import Card
from fundus_core.targets import Target
from fundus_core.training.fine_tuning import knows, preparing_as
from fundus_core.training.recipes import SegmentationRecipe
from keras_lmbf.presets import PRESETS, Preset

# Table 2: the width and height that each data set is resized to.
PAPER_SIZES = {
    "drive": (640, 640),
    "stare": (640, 640),
    "chase_db1": (1024, 1024),
    "hrf": (3456, 2304),
    "idrid": (4096, 2816),
}
LARGEST_SHARED_SIZE = 1024  # For a network of several targets, of which only one may need more.
HRF_SIZE = 1152  # Its labels hold vessels too thin for 640.
GENERATED_SIZE = 128
STRIDED_TILE = 1024
FINE_TUNING_RATE, FINE_TUNING_STEPS = 1e-3, 500
# FMAB's kernels span 104 pixels. In a smaller patch every place sees padding, on which the network learns to lean.
FMAB_PATCH = 192
OTHER_CAMERAS = Augmentation(
    degrees=180, zoom=0.35, brightness=0.4, colour=0.3, mixing=0.4, blur=1.6, sharpening=1, noise=0.35, grain=1.5
)
# IDRiD's discs are all large, bright and whole. Without this, other cameras' dull or clipped ones are missed.
OTHER_DISCS = replace(OTHER_CAMERAS, zoom=0.5, colour=0.5, flattening=1, shading=1.5, saturation=0.4, rim=0.3)


def recipe_for(
    name: str, targets: Sequence[Target], dataset: str, preset: Preset = PRESETS["paper"], start: Card | None = None
) -> SegmentationRecipe:
    """`start` is the card of the model to start from."""
    check_choice("recipe", name, ("tuned", "robust", "paper"))
    shapes, names = {target.shape for target in targets}, tuple(target.name for target in targets)
    recipe = _paper(shapes, dataset) if name == "paper" else _tuned(shapes, _scale(targets, dataset), preset.stride)
    if preset.context and name != "paper":  # Its coarsest level must see more than a patch's padding.
        patch = min(2 * 64 * preset.stride, min(recipe.preprocessing.size))
        recipe = replace(recipe, patch=patch, batch=4, wide_patch=patch * 3 // 2, wide_every=4)
    if name == "robust":
        recipe = replace(recipe, name=name, augmentation=OTHER_DISCS if shapes == {"region"} else OTHER_CAMERAS)
    if start and set(names) & set(start.classes):
        patch = min(recipe.patch, min(start.preprocessing.size) // MULTIPLE * MULTIPLE)
        recipe = replace(preparing_as(recipe, start), patch=patch, tile=start.tile or recipe.tile)
    if start and knows(start, names) and name != "paper":
        recipe = replace(recipe, learning_rate=FINE_TUNING_RATE, steps=FINE_TUNING_STEPS, weight_decay=0)
    return recipe


def with_room_for_fmab(recipe: SegmentationRecipe, preset: Preset) -> SegmentationRecipe:
    """Every fourth step, patches so wide that FMAB meets what it meets in a whole image."""
    has_fmab = preset.fmab and preset.architecture == "lmbf_net"
    if has_fmab and recipe.sampling == "random" and min(recipe.preprocessing.size) >= FMAB_PATCH:
        return replace(recipe, wide_patch=FMAB_PATCH, wide_every=4)
    return recipe


def _scale(targets: Sequence[Target], dataset: str) -> int:
    finest = max(target.scale for target in targets)
    size = finest if len(targets) == 1 else min(finest, LARGEST_SHARED_SIZE)
    return {"hrf": HRF_SIZE, "hrf_av": HRF_SIZE, "generated": GENERATED_SIZE}.get(dataset, size)


def _paper(shapes: Collection[str], dataset: str) -> SegmentationRecipe:
    """Sections 2.4 and 3.2. The paper names no augmentation, so that is our choice."""
    vessels, whole = "tree" in shapes, set(shapes) == {"region"}
    patch = 128 if vessels else 256
    size = (256, 256) if whole else PAPER_SIZES.get(dataset, PAPER_SIZES["drive" if vessels else "idrid"])
    return SegmentationRecipe(
        name="paper",
        preprocessing=Preprocessing("whole", (patch, patch) if dataset == "generated" else size, "unit"),
        augmentation=Augmentation(degrees=180, brightness=0.1, contrast=0.1),
        batch=16 if vessels else 4,
        steps=150 * 250,
        validations=150,
        learning_rate=1e-3,
        schedule="constant",
        loss="dice",
        patch=patch,
        sampling="grid" if vessels else "whole" if whole else "selected_grid",
        tile=patch,
    )


def _tuned(shapes: Collection[str], size: int, stride: int) -> SegmentationRecipe:
    if stride > 1:
        # The network sees patches of its usual size. The image grows less, as the output layer adds detail.
        size = math.ceil(size * 0.7 * stride / 64) * 64
    vessels = SegmentationRecipe(
        name="tuned",
        preprocessing=Preprocessing("fov", (size, size), "local"),
        augmentation=Augmentation(degrees=180, zoom=0.2, brightness=0.3, colour=0.2, blur=0.8, noise=0.15),
        batch=12,
        steps=6000,
        validations=12,
        optimiser="muon",
        learning_rate=0.015,
        schedule="cosine",
        weight_decay=0.2,  # With a tenth of this, FMAB's product of three projections grows into the thousands.
        loss="dice_cross_entropy",
        patch=64 * stride,
        sampling="random",
        prior=0.1,
        tile=STRIDED_TILE if stride > 1 else 256,
    )
    if set(shapes) == {"tree"}:
        return vessels
    if "spots" not in shapes:
        # A disc is the kind of slow change in brightness that `local` removes.
        preprocessing = replace(vessels.preprocessing, normalisation="standard")
        return replace(vessels, preprocessing=preprocessing, focus=0.4, patch=96 * stride, batch=6)
    return replace(vessels, focus=0.5, prior=0.01)
