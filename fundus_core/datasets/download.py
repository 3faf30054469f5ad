"""`fundus download`: the data sets that need no account. Nothing else in the core opens a connection."""

import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fundus_core.console import say
from fundus_core.datasets.registry import SEGMENTATION, load_dataset
from fundus_core.errors import RunFailed, UserError, check_choice
from fundus_core.parallel import map_ahead
from fundus_core.targets import VESSELS


@dataclass(frozen=True)
class Download:
    """
    Attributes:
        archives: Each file's name, with its address and its checksum where one is published.
    """

    folder: str
    archives: Mapping[str, tuple[str, str | None]]


_STARE = "https://cecas.clemson.edu/~ahoover/stare/probing"
DOWNLOADS = {
    "stare": Download(
        "STARE", {f"{n}.tar": (f"{_STARE}/{n}.tar", None) for n in ("stare-images", "labels-ah", "labels-vk")}
    ),
    "hrf": Download(
        "HRF", {"all.zip": ("https://www5.cs.fau.de/fileadmin/research/datasets/fundus-images/all.zip", None)}
    ),
    "palm": Download(
        "PALM",
        {
            "PALM.zip": (
                "https://api.figshare.com/v2/file/download/37786152",
                "sha256:21cd568a00a50287370572ea81b50847085819bd2f732331ee9cdc6367e6cd1f",
            )
        },
    ),
    "cifar10": Download(
        "CIFAR10",
        {
            "cifar-10-python.tar.gz": (
                "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz",
                "md5:c58f30108f718f92721af3b95e74349a",
            )
        },
    ),
}
BY_HAND = {
    "drive": ("DRIVE", "needs an account", "https://drive.grand-challenge.org"),
    "chase_db1": (
        "CHASE_DB1",
        "is served to browsers only",
        "https://researchinnovation.kingston.ac.uk/files/40659508/CHASEDB1.zip",
    ),
    "idrid": ("IDRiD", "needs an account", "IEEE DataPort (its part 'A. Segmentation')"),
}


def download(name: str, data: str | Path) -> Path:
    """Fetch, unpack and verify a data set into its own subfolder of `data`, and return that. Safe to repeat."""
    check_choice("data set to download", name, [*DOWNLOADS, *BY_HAND])
    if name in BY_HAND:
        folder, why, where = BY_HAND[name]
        raise UserError(f"{folder} {why}. Get it from {where}, and unpack it into {Path(data) / folder}.")
    source = DOWNLOADS[name]
    target, cache = Path(data) / source.folder, Path(data) / f".{name}-download"
    if target.exists():
        if fault := _fault(name, target):
            raise UserError(f"{target} exists, but is not the whole data set: {fault} Move it away to download again.")
        say(f"{target} is already complete.")
        return target

    try:
        _fetch_and_unpack(name, cache, target)
    except RunFailed as error:
        addresses = " and ".join(url for url, _ in source.archives.values())
        raise RunFailed(
            f"{error} Run the same command again, or get {addresses} in a browser and unpack it into {target}."
        ) from error
    say(f"{source.folder} is in {target}.")
    return target


def _fetch_and_unpack(name: str, cache: Path, target: Path) -> None:
    source = DOWNLOADS[name]
    archives = [_fetch(url, checksum, cache, file) for file, (url, checksum) in source.archives.items()]
    # The set appears under its name only once it is whole. Archives that arrived are kept until then.
    unpacked = Path(tempfile.mkdtemp(dir=cache)) / source.folder
    try:
        for archive in archives:
            shutil.unpack_archive(archive, unpacked, **({} if archive.suffix == ".zip" else {"filter": "data"}))  # type: ignore[arg-type]
        fault = _fault(name, unpacked)
    except (shutil.ReadError, tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        fault = f"{error}."
    if not fault:
        unpacked.rename(target)
    shutil.rmtree(cache)
    if fault:
        raise RunFailed(f"What was downloaded is not the whole of {source.folder}: {fault}")


def _fetch(url: str, checksum: str | None, cache: Path, file: str) -> Path:
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    say(f"Downloading {url}")
    try:
        return Path(pooch.retrieve(url, checksum, file, cache))
    except requests.RequestException as error:
        raise RunFailed(f"{file} could not be downloaded ({type(error).__name__}).") from error
    except ValueError as error:
        raise RunFailed(f"{file} does not have the published checksum.") from error


def _fault(name: str, folder: Path) -> str | None:
    """Most publishers give no checksum, so check that every image and label is there and can be read."""
    structures = [VESSELS] if name in SEGMENTATION else []
    try:
        dataset = load_dataset(name, folder, structures=structures)
        samples = [sample for part in ("train", "validation", "test") for sample in dataset.labelled(part, structures)]
        if dataset.shortfall:
            return f"it is {dataset.shortfall}."
        if structures:
            list(map_ahead(lambda sample: sample.labels[VESSELS].truth(sample.open()).mask.any(), samples))
    except UserError as error:
        return str(error)
    return None
