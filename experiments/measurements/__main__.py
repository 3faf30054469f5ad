"""`python -m experiments.measurements --data DIR`: validate the measurements of the shipped models."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from experiments.provenance import RESULTS, write_result
from fundus_core.cli.command import run_command

RESULT = RESULTS / "measurements.json"
CALIBRES = (
    "crae_px",
    "crve_px",
    "avr",
    "artery_mean_calibre_px",
    "vein_mean_calibre_px",
    "vessel_mean_width_percent_of_fov_diameter",
)
CAMERAS = ("drive", "chase_db1", "hrf", "ords")


def main(
    data: Annotated[Path, Option(help="Holds the data sets that docs/measurements.md names.")] = Path("data"),
    peer: Annotated[str | None, Option(help="MODULE:FUNCTION of a tool to compare with. See peer.py.")] = None,
    out: Path = RESULT,
) -> None:
    """Measure repeatability, and the agreement with reference masks, fellow eyes, RET-TORT's ranks and a peer."""
    from experiments.measurements import references
    from experiments.measurements.page import page
    from experiments.measurements.peer import MODELS, against_peer
    from experiments.measurements.repeatability import repeatability
    from experiments.shipped import sets
    from fundus_core import load_dataset
    from fundus_core.analysis.model_set import ModelSet
    from fundus_core.analysis.photograph import loaded
    from fundus_core.datasets.arteries_and_veins import STRUCTURES
    from fundus_core.parallel import WORKERS

    every, vascular = (ModelSet.open(names, fundus_check=False, all_columns=True) for names in (None, MODELS))

    def with_models(models: ModelSet) -> references.Measure:
        analyser = loaded(models, WORKERS)
        return lambda pixels, masks=None: analyser(pixels, False, False, masks or {}, None).measurements

    tested, unseen = sets.of_other_cameras(data, "test"), sets.les_av(data).test
    drawn = {
        name: load_dataset(name, data / folder, None, STRUCTURES).test
        for name, folder in (("rite", "RITE"), ("hrf_av", "HRF_AV_GT"))
    }
    children = load_dataset("chase_db1", data / "CHASE_DB1", None, STRUCTURES).samples
    of_vessels = [c.name for m in vascular.measurements if set(m.needs) & set(STRUCTURES) for c in m.columns]
    content: dict[str, Any] = {
        "models": {folder.name: folder.weights_hash() for folder in every.folders},
        "ranks": references.against_ranks(data / "RET-TORT/centrelines.csv"),
        "repeatability": repeatability(
            {name: tested[name] for name in CAMERAS} | {"les_av": unseen}, with_models(every), every.measurements
        ),
        "reference_masks": references.against_reference_masks(
            drawn | {"les_av": unseen}, with_models(vascular), of_vessels
        ),
        "fellow_eyes": references.between_fellow_eyes(children, with_models(vascular), CALIBRES),
    }
    if peer:
        content["peer"] = against_peer(peer, tested["hrf"])
    command = f"python -m experiments.measurements --data DATA{' --peer MODULE:FUNCTION' * bool(peer)}"
    print(page(write_result(out, command, content)))


if __name__ == "__main__":
    run_command(main, "python -m experiments.measurements")
