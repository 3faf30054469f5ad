"""CIFAR-10: either official archive, packed or unpacked, or `train/` and `test/` with one folder per class."""

import io
import pickle
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fundus_core.datasets.samples import DataSet, Sample
from fundus_core.datasets.splits import hold_out
from fundus_core.errors import UnreadableFile, UserError
from fundus_core.files.discovery import data_files, is_image

CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
VALIDATION_SHARE = 0.05
_BATCH = re.compile(r"(data_batch_\d|test_batch)(\.bin)?")


def cifar10(root: Path, split: str) -> DataSet:
    files = [root] if root.is_file() else data_files(root)
    samples = [sample for name, content in sorted(_batches(files).items()) for sample in _read_batch(name, content)]
    samples = samples or list(_from_folders(files))
    if not samples:
        raise UserError(
            f"{root} holds neither CIFAR-10's archive nor train/ and test/ with class folders. Check --data."
        )
    train, validation = hold_out([s for s in samples if not s.name.startswith("test")], VALIDATION_SHARE)
    test = [sample for sample in samples if sample.name.startswith("test")]
    return DataSet("cifar10", split, CLASSES, train, validation, test, photographs=False)


def _from_folders(files: list[Path]) -> Iterator[Sample]:
    for path in files:
        part, label = path.absolute().parts[-3:-1]
        if part.lower() in ("train", "test") and label.lower() in CLASSES and is_image(path):
            name = f"{part.lower()}/{label.lower()}/{path.name}"
            yield Sample(name, path, name, class_index=CLASSES.index(label.lower()))


def _batches(files: list[Path]) -> dict[str, bytes]:
    batches = {match[1]: path.read_bytes() for path in files if (match := _BATCH.fullmatch(path.name))}
    archive = next((path for path in files if re.fullmatch(r"cifar-10.*\.(tar|tar\.gz|tgz)", path.name)), None)
    if archive and not batches:
        try:
            with tarfile.open(archive) as tar:
                for member in tar:
                    if (match := _BATCH.fullmatch(Path(member.name).name)) and (file := tar.extractfile(member)):
                        batches[match[1]] = file.read()
        except (tarfile.TarError, EOFError) as error:
            raise UnreadableFile(archive, "the archive is damaged; download it again") from error
    return batches


class _ArraysOnly(pickle.Unpickler):
    """The Python archive is pickled. This loads its arrays and refuses to call anything else."""

    def find_class(self, module: str, name: str) -> object:
        allowed = {"ndarray": np.ndarray, "dtype": np.dtype, "_reconstruct": np.empty(0).__reduce__()[0]}
        if module.startswith("numpy") and name in allowed:
            return allowed[name]
        if (module, name) == ("_codecs", "encode"):  # How Python 3 writes bytes in the old protocol.
            return str.encode
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def _read_batch(name: str, content: bytes) -> list[Sample]:
    try:
        if content[0] < len(CLASSES):  # The binary archive: each record is a label and 3,072 values.
            records = np.frombuffer(content, np.uint8).reshape(-1, 3073)
            labels, pixels = records[:, 0], records[:, 1:]
        else:
            fields = _ArraysOnly(io.BytesIO(content), encoding="bytes").load()
            labels, pixels = fields[b"labels"], fields[b"data"]
        images = pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    except Exception as error:  # Unpickling raises nearly anything.
        raise UnreadableFile(name, f"it is no CIFAR-10 batch ({error})") from error
    names = [f"{name}/{i:04}" for i in range(len(images))]
    return [Sample(n, image, n, class_index=int(label)) for n, image, label in zip(names, images, labels, strict=True)]
