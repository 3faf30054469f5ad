"""The work on one photograph of a batch, the same on a thread and on a Dask worker."""

import errno
import os
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from fundus_core.analysis.model_set import Fingerprints
from fundus_core.analysis.photograph import loaded
from fundus_core.analysis.records import RECORDS, Record, read_record
from fundus_core.analysis.result import Analysis
from fundus_core.analysis.result_folder import mask_path, overlay_path, probability_path
from fundus_core.errors import UnreadableFile, UserError, listing
from fundus_core.files.atomic import write_bytes
from fundus_core.files.hashes import content_hash, digest
from fundus_core.files.images import encode_png

_LOADING = threading.Lock()
# These end the run, as every later photograph would fail too. Any other error costs one row.
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


@dataclass(frozen=True)
class AnalyzeFile:
    """
    Attributes:
        earlier: Where a photograph's results go when its file has changed.
        settings: A hash of everything but the photograph that the results depend on.
    """

    out: Path
    earlier: Path
    models: Fingerprints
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
            record = Record(name, str(path), content_hash(path), self.settings)
        except OSError as error:
            # The file may be back tomorrow, so what was made from it stays.
            return _failed(Record(name, str(path), None), error.strerror or str(error)), False

        if earlier := read_record(self.out, name):
            if (earlier.content, earlier.settings) != (record.content, record.settings):
                earlier.retire(self.out, self.earlier)
            elif earlier.is_whole(self.out):
                if earlier.source != record.source:
                    replace(earlier, source=record.source).write(self.out)
                return self._noting_kept_files(earlier), True
            else:
                earlier.delete(self.out)
        with _LOADING:
            analyser = loaded(self.models, self.callers)
        try:
            analysis = analyser(path, self.tta, self.fundus_check)
            files = self._encode(name, analysis)
        except Exception as error:  # One odd photograph must not end a night's run.
            return _failed(record, error.cause if isinstance(error, UnreadableFile) else repr(error)), False
        return self._save(replace(record, measurements=analysis.measurements, message=analysis.message), files), False

    def _encode(self, name: str, analysis: Analysis) -> dict[str, bytes]:
        overlay = cv2.imencode(".jpg", analysis.overlay()[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 85))[1]
        files = {overlay_path(name): overlay.tobytes()}
        for structure, mask in analysis.masks.items():
            files[mask_path(structure, name)] = encode_png(mask)
            if self.probabilities:
                levels = np.rint(analysis.probabilities(structure) * 65535).astype(np.uint16)
                files[probability_path(structure, name)] = encode_png(levels)
        return files

    def _save(self, record: Record, files: dict[str, bytes]) -> Record:
        record = replace(record, files={path: digest(content) for path, content in files.items()})
        record.write(self.out)
        try:
            for path, content in files.items():
                if not os.path.lexists(self.out / path):
                    write_bytes(self.out / path, content)
        except OSError as error:
            if error.errno in _DISK_ERRORS:
                raise
            record.delete(self.out)
            # Windows reports an overlong path as a missing file.
            cause = "its path is too long" if error.errno == errno.ENOENT else str(error.strerror).lower()
            return _failed(record, f"its results cannot be written: {cause}")
        return self._noting_kept_files(record)

    def _noting_kept_files(self, record: Record) -> Record:
        kept = sorted(record.files.keys() - record.own_files(self.out))
        if not kept:
            return record
        note = f"Your own {listing(kept)} was kept. The figures are the models'; delete it to get their file."
        return replace(record, message=f"{record.message} {note}".strip())


def _failed(record: Record, cause: str) -> Record:
    return replace(record, status="failed", message=f"{cause[:1].upper()}{cause[1:]}.", measurements={})
