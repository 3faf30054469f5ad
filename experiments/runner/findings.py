"""Judging the papers' claims by our rows, and the papers' figures by each other."""

from collections.abc import Iterable, Iterator

from experiments.runner.declaration import Rows
from experiments.runner.measures import Cells


def seeds_of(rows: Rows, label: str) -> list[Cells]:
    return [rows[label], *(row for row in rows.values() if row.get("repeats") == label)]


def noise(rows: Rows, label: str, score: str) -> float:
    """The range of a row's score over its seeds, or half of its 95% interval if that is more."""
    values, estimate = [row[score]["value"] for row in seeds_of(rows, label)], rows[label][score]
    return float(max(max(values) - min(values), (estimate["high"] - estimate["low"]) / 2))


def verdict(lead: float, margin: float) -> str:
    """On a claim that `lead` is above zero."""
    return "is within noise" if abs(lead) <= margin else "held" if lead > 0 else "failed"


def beats(claim: str, rows: Rows, winner: str, others: Iterable[str], score: str, margin: float) -> str:
    """The verdict on a claim that one row scores above all of some others. Within `margin`, it is noise."""
    rival = max(others, key=lambda label: rows[label][score]["value"])
    lead = rows[winner][score]["value"] - rows[rival][score]["value"]
    return (
        f"The claim that {claim} {verdict(lead, margin)}: {lead:+.3f} in {score} against '{rival}', "
        f"with noise of {margin:.3f}."
    )


def implied_f1(sensitivity: float, specificity: float, share: float) -> float:
    """The pooled F1 that follows from Sn and Sp where `share` of the pixels are foreground."""
    found, false = sensitivity * share, (1 - specificity) * (1 - share)
    return 2 * found / (found + false + share)


def implied_scores(rows: Rows, quoted: Rows) -> Iterator[str]:
    for label, theirs in quoted.items():
        if label in rows:
            everywhere, inside = (
                implied_f1(theirs["sensitivity"], theirs["specificity"], rows[label][share])
                for share in ("share_all_pixels", "share_fov")
            )
            yield (
                f"{label}: with the test labels' share of foreground, the quoted Sn and Sp give a pooled F1 of "
                f"{everywhere:.3f} on all pixels and {inside:.3f} inside the FOV. The quoted F1 is {theirs['f1']:.3f}."
            )
