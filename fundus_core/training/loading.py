"""Reading the sources once, before the first step, and keeping held-out photographs out of training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from fundus_core.console import progress_bar, say
from fundus_core.datasets.labels import Photograph
from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.errors import UserError, listing
from fundus_core.imaging.identity import Identity, Known
from fundus_core.models.card import Card
from fundus_core.parallel import map_in_chunks
from fundus_core.training.interfaces import TrainingData, Validator
from fundus_core.training.recipes import ClassificationRecipe, Recipe, SegmentationRecipe
from fundus_core.training.sources import Source
from fundus_core.training.store import Store


@dataclass(frozen=True)
class Loaded:
    batches: TrainingData
    validator: Validator
    trained_on: list[Identity]
    validated_on: list[Identity]


@dataclass(frozen=True)
class _Part[Prepared]:
    """One part of every source. `prepared` has a list for each source."""

    prepared: list[list[Prepared]]
    identities: list[Identity]


def load(sources: Sequence[Source], card: Card, recipe: Recipe) -> Loaded:
    store = Store()
    # A public set's parts are as published. Users' folders may hold copies of anything.
    own_files = any(source.dataset.published_images is None for source in sources)
    tested = _read(sources, "test", card, lambda *_: None, []).identities if own_files else []
    if isinstance(recipe, SegmentationRecipe):
        from fundus_core.training.mask_batches import MaskBatches, prepare_pictures
        from fundus_core.training.mask_validation import MaskValidator, prepare_held_out

        held = _read(sources, "validation", card, partial(prepare_held_out, card=card, store=store), tested)
        cut = partial(prepare_pictures, card=card, recipe=recipe, store=store)
        pictures = _read(sources, "train", card, cut, [*tested, *held.identities])
        batches = MaskBatches(sources, pictures.prepared, card, recipe)
        return Loaded(batches, MaskValidator(held.prepared, card), pictures.identities, held.identities)

    from fundus_core.training.class_batches import ClassBatches, Example, prepare_example
    from fundus_core.training.class_validation import ClassValidator

    assert isinstance(recipe, ClassificationRecipe)

    def example(sample: Sample, photograph: Photograph) -> Example:
        return prepare_example(sample, photograph, card, sources[0].dataset.photographs, store)

    validation = _read(sources, "validation", card, example, tested)
    train = _read(sources, "train", card, example, [*tested, *validation.identities])
    validator = ClassValidator([found for part in validation.prepared for found in part], card, recipe)
    return Loaded(
        ClassBatches(sources, train.prepared, card, recipe), validator, train.identities, validation.identities
    )


def _read[Prepared](
    sources: Sequence[Source],
    part: str,
    card: Card,
    prepare: Callable[[Sample, Photograph], Prepared],
    excluded: Sequence[Identity],
) -> _Part[Prepared]:
    """Leaves out every patient who has a photograph among the `excluded`, or in a later part of their data set."""
    known = Known(excluded)
    result: _Part[Prepared] = _Part([], [])
    for dataset in (source.dataset for source in sources):

        def read(sample: Sample, dataset: DataSet = dataset) -> tuple[Sample, Identity, Prepared]:
            photograph = sample.open()
            return sample, dataset.identity_of(photograph), prepare(sample, photograph)

        samples = getattr(dataset, part)
        if dataset.split and part != "test":  # A test part's labels may be missing.
            samples = dataset.labelled(part, card.structures)
        with progress_bar() as bar:
            found = list(bar.track(map_in_chunks(read, samples), len(samples), description=f"Reading {part} images"))
        later = {"train": [*dataset.validation, *dataset.test], "validation": dataset.test}.get(part, ())
        patients = {sample.patient for sample in later} | {s.patient for s, identity, _ in found if identity in known}
        if left_out := [sample.name for sample in samples if sample.patient in patients]:
            say(
                f"Left out of the {part} images, as their patients or copies of them are held out: {listing(left_out)}."
            )
        kept = [(identity, prepared) for sample, identity, prepared in found if sample.patient not in patients]
        result.identities.extend(identity for identity, _ in kept)
        result.prepared.append([prepared for _, prepared in kept])
    if part != "test" and not result.identities:
        raise UserError(f"No {part} images are left. Add photographs of other patients.")
    return result
