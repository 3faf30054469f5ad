"""The order of a classifier's classes. Of two, the second is the positive one; grades keep their order."""

import re
from collections.abc import Iterable, Sequence

from fundus_core.errors import UserError, listing
from fundus_core.files.tables import canonical

_NEGATIVE = re.compile(r"0|-1|n|no|false|neg(ative)?|normal|healthy|controls?|none|others?|absent")
_NEGATION = r"(no|not|non|without)[-_ ]?"
# Words of common scales, from the lowest grade to the highest.
_GRADES = (
    r"no|non|not|none|normal|healthy|absent|good",
    r"minimal|early|low|slight|usable",
    r"mild",
    r"moderate|medium|intermediate",
    r"severe|high|reject|poor|bad",
    r"proliferative|pdr|advanced|late",
)
_SIDES = {"left", "right", "l", "r", "os", "od"}


def ordered_classes(names: Iterable[str], positive: str | None = None, order: Sequence[str] = ()) -> tuple[str, ...]:
    """`order` is the user's, or that of a model which knows all these classes.

    Example:
        >>> ordered_classes(["severe", "no DR", "mild", "proliferative", "moderate"])
        ('no DR', 'mild', 'moderate', 'severe', 'proliferative')
    """
    classes = sorted(set(names), key=_natural)
    if positive is not None:
        if canonical(positive) not in classes or len(classes) != 2:
            raise UserError(f"--positive must name one of two classes, and these are: {listing(classes)}.")
        return tuple(sorted(classes, key=lambda name: name == canonical(positive)))
    if set(classes) <= set(order):
        return tuple(name for name in order if name in classes)
    if len(classes) == 2:
        negative = [name for name, other in (classes, classes[::-1]) if _is_negative(name, other)]
        if len(negative) != 1:
            raise UserError(
                f"Which of the classes '{classes[0]}' and '{classes[1]}' is the positive one? Say so with --positive."
            )
        return tuple(sorted(classes, key=lambda name: name not in negative))
    grades = {name: grade for name in classes if (grade := _grade(name)) is not None}
    if len(grades) == len(classes) and not all(re.search(r"\d", name) for name in classes):
        return tuple(sorted(classes, key=grades.__getitem__))
    return tuple(sorted(classes, key=lambda name: not _NEGATIVE.fullmatch(name) or (name == "0" and "-1" in classes)))


def name_a_side(classes: Iterable[str]) -> bool:
    """Whether the classes tell left from right, which a mirrored picture would swap."""
    return sum(bool(_SIDES & set(re.split(r"[\W_]+", name))) for name in classes) > 1


def _is_negative(name: str, other: str) -> bool:
    return bool(_NEGATIVE.fullmatch(name) or re.fullmatch(_NEGATION + re.escape(other), name))


def _grade(name: str) -> int | None:
    """By its first word on a scale, so that "mild non-proliferative" is mild."""
    words = re.findall(r"[a-z]+", name.lower())
    return next((grade for word in words for grade, scale in enumerate(_GRADES) if re.fullmatch(scale, word)), None)


def _natural(name: str) -> list[tuple[float, str]]:
    """Numbers by value, also within a name: "grade 2" comes before "grade 10"."""
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", name)
    return [(float(part), "") if i % 2 else (0, part) for i, part in enumerate(parts)]
