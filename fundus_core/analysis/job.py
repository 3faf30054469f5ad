"""The work on one photograph of a batch, the same on a thread and on a Dask worker."""

import errno
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from fundus_core.analysis.photograph import Analysis, Identity, loaded
from fundus_core.analysis.results import RECORDS, Record, mask_path, overlay_path, probability_path, remove_outputs
from fundus_core.errors import UnreadableFile, UserError
from fundus_core.files.atomic import write_bytes
from fundus_core.files.hashes import content_hash
from fundus_core.files.images import write_png

_LOADING = threading.Lock()


@dataclass(frozen=True)
class Job:
    """`settings` is a hash of everything but the photograph that the results depend on."""

    out: Path
    models: Identity
    settings: str
    tta: bool
    probabilities: bool
    fundus_check: bool
    callers: int

    def __call__(self, photograph: tuple[str, Path]) -> tuple[Record, bool]:
        """The photograph's record, and whether an earlier call had already made it."""
        name, path = photograph
        if not (self.out / RECORDS).is_dir():
            raise UserError(
                f"A worker cannot see {self.out}. Workers need the inputs, models and output at the same paths."
            )
        try:
            record = Record(name, str(path), content_hash(path))
        except OSError as error:
            # The file may be back tomorrow, so what was made from it stays.
            return Record(name, str(path), None, message=_sentence(error.strerror or str(error))), False

        earlier = Record.read(self.out, name)
        if earlier and earlier.content == record.content:
            if earlier.settings == self.settings and earlier.is_whole(self.out):
                return earlier, True
        else:
            remove_outputs(self.out, name)
        record.write(self.out)  # From here on, no record vouches for files that are about to change.
        with _LOADING:
            analyser = loaded(self.models, self.callers)
        try:
            analysis = analyser(path, self.tta, self.fundus_check)
            files = self._write(name, analysis)
        except Exception as error:  # One odd photograph must not end a night's run. A full disk must.
            if isinstance(error, OSError) and error.errno != errno.ENAMETOOLONG:
                raise
            remove_outputs(self.out, name)
            cause = (
                error.cause if isinstance(error, UnreadableFile) else getattr(error, "strerror", None) or repr(error)
            )
            return replace(record, message=_sentence(cause)), False
        record = replace(record, settings=self.settings, files=files, measurements=analysis.measurements)
        record.write(self.out)
        return record, False

    def _write(self, name: str, analysis: Analysis) -> dict[str, int]:
        paths = [overlay_path(name)]
        overlay = cv2.imencode(".jpg", analysis.overlay()[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 85))[1]
        write_bytes(self.out / paths[0], overlay.tobytes())
        for structure, mask in analysis.masks.items():
            paths.append(mask_path(structure, name))
            write_png(self.out / paths[-1], mask)
            probabilities = probability_path(structure, name)
            if self.probabilities:
                paths.append(probabilities)
                write_png(
                    self.out / probabilities, np.rint(analysis.probabilities(structure) * 65535).astype(np.uint16)
                )
            else:
                (self.out / probabilities).unlink(missing_ok=True)  # It would be another model's.
        return {path: (self.out / path).stat().st_size for path in paths}


def _sentence(cause: str) -> str:
    return f"{cause[:1].upper()}{cause[1:]}."
