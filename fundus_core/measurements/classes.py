"""A classifier's columns."""

from collections.abc import Sequence

from fundus_core.measurements.declaration import Column, Measurement, Unmeasurable
from fundus_core.measurements.eye import Eye


def class_probabilities(model: str, classes: Sequence[str]) -> Measurement:
    """Of two classes, only the positive one has a column."""
    shown = (
        {f"{model}_probability": classes[1]} if len(classes) == 2 else {f"{model}_{c}_probability": c for c in classes}
    )
    against = f" and not '{classes[0]}'" if len(classes) == 2 else ""

    def compute(eye: Eye) -> list[float]:
        if (probabilities := eye.probabilities[model]) is None:
            raise Unmeasurable(f"The model {model} crops to the vessels, and none were found.")
        return [probabilities[name] for name in shown.values()]

    columns = (
        Column(column, "0 to 1", f"The probability, by the model {model}, that the class is '{name}'{against}.")
        for column, name in shown.items()
    )
    return Measurement((), tuple(columns), compute)
