"""A classifier's columns."""

from fundus_core.measurements.declaration import Column, Measurement, Unmeasurable
from fundus_core.measurements.eye import Eye
from fundus_core.models.card import Card


def class_probabilities(model: str, card: Card) -> Measurement:
    """Of two classes, only the positive one has a column."""
    classes = card.classes
    shown = (
        {f"{model}_probability": classes[1]} if len(classes) == 2 else {f"{model}_{c}_probability": c for c in classes}
    )

    def compute(eye: Eye) -> list[float]:
        if (probabilities := eye.probabilities[model]) is None:
            raise Unmeasurable(f"The model {model} crops to the vessels, and none were found.")
        return [probabilities[name] for name in shown.values()]

    def definition(name: str) -> str:
        if card.positive_means:
            return f"The probability of {card.positive_means}."
        against = f" and not '{classes[0]}'" if len(classes) == 2 else ""
        return f"The probability, by the model {model}, that the class is '{name}'{against}."

    columns = tuple(Column(column, "0 to 1", definition(name), main=True) for column, name in shown.items())
    return Measurement(card.positive_means or model, (model,), columns, compute)
