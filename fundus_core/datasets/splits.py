"""Splitting by patient. No split depends on the training seed, so every model meets the same test set."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from fundus_core.datasets.samples import Sample
from fundus_core.files.hashes import digest

VALIDATION_SHARE = 0.15


def split_by_patient(samples: Sequence[Sample], shares: Sequence[float]) -> list[list[Sample]]:
    """Deal whole patients into parts of about the given shares, keeping each label's proportion.

    A patient counts under their highest class, and under the targets that they have labels for. Patients are dealt in
    the order of their hashed ids, which is the same on every machine and with every library version.
    """
    patients: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        patients[sample.patient].append(sample)
    strata: dict[Hashable, list[str]] = defaultdict(list)
    for patient in sorted(patients, key=lambda patient: digest(patient.encode(errors="replace"))):
        highest = max(sample.class_index or 0 for sample in patients[patient])
        strata[highest, frozenset(name for sample in patients[patient] for name in sample.labels)].append(patient)

    part_of: dict[str, int] = {}
    open_parts = [part for part, share in enumerate(shares) if share]
    for stratum in strata.values():
        sizes = [0] * len(shares)
        for patient in stratum:
            # The part furthest below its share. Empty parts tie, so each gets a patient before any gets two.
            part_of[patient] = min(open_parts, key=lambda part: sizes[part] / shares[part])
            sizes[part_of[patient]] += len(patients[patient])
    return [[sample for sample in samples if part_of[sample.patient] == part] for part in range(len(shares))]


def hold_out(samples: Sequence[Sample], share: float = VALIDATION_SHARE) -> tuple[list[Sample], list[Sample]]:
    """Training and validation samples, from a data set's official training samples."""
    train, validation = split_by_patient(samples, (1 - share, share))
    return train, validation
