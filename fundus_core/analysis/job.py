"""The work on one photograph of a batch, the same on a thread and on a Dask worker."""

import errno
import json
import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np

from fundus_core.analysis.model_set import ModelSet
from fundus_core.analysis.photograph import loaded
from fundus_core.analysis.pictures import report_pictures
from fundus_core.analysis.records import RECORDS, Record, read_record
from fundus_core.analysis.result import Analysis
from fundus_core.analysis.result_folder import mask_path, overlay_path, probability_path, viewer_paths
from fundus_core.analysis.table import OWN_MASKS
from fundus_core.errors import UnreadableFile, UserError, listing
from fundus_core.files.atomic import write_bytes
from fundus_core.files.hashes import content_hash, digest
from fundus_core.files.images import encode_png

_LOADING = threading.Lock()
# These end the run, as every later photograph would fail too. Any other error costs one row.
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


@dataclass(frozen=True)
class Input:
    """A photograph with its name in the results, and the user's own masks and pixel size for it."""

    name: str
    path: Path
    masks: Mapping[str, Path]
    pixel_size: float | None


@dataclass(frozen=True)
class AnalyzeFile:
    """
    Attributes:
        earlier: Where a photograph's results go when its file has changed.
        settings: A hash of everything but the input that the results depend on.
    """

    out: Path
    earlier: Path
    models: ModelSet
    settings: str
    tta: bool
    probabilities: bool
    fundus_check: bool
    callers: int

    def __call__(self, photograph: Input) -> tuple[Record, bool]:
        """The photograph's record, and whether an earlier call had already made it."""
        name, path = photograph.name, photograph.path
        if not (self.out / RECORDS).is_dir():
            raise UserError(
                f"A worker cannot see {self.out}. Workers need the inputs, models and output at the same paths."
            )
        earlier = read_record(self.out, name)
        try:
            masks = self._users_masks(photograph, earlier)
            hashes = {structure: content_hash(mask) for structure, mask in masks.items()}
            given = digest(json.dumps([hashes, photograph.pixel_size]).encode())
            record = Record(name, str(path), content_hash(path), self.settings, given=given, date=str(date.today()))
        except OSError as error:
            # The file may be back tomorrow, so what was made from it stays.
            return _failed(Record(name, str(path), None), error.strerror or str(error)), False

        if earlier:
            if (earlier.content, earlier.given, earlier.settings) != (record.content, given, record.settings):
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
            analysis = analyser(path, self.tta, self.fundus_check, masks, photograph.pixel_size)
            files = self._encode(name, analysis, masks)
        except Exception as error:  # One odd photograph must not end a night's run.
            own = isinstance(error, UnreadableFile) and error.path == path
            cause = error.cause if own else str(error) if isinstance(error, UserError) else repr(error)  # type: ignore[attr-defined]
            return _failed(record, cause.removesuffix(".")), False
        values = analysis.measurements | ({OWN_MASKS.name: " ".join(masks)} if masks else {})
        return self._save(
            replace(record, measurements=values, message=analysis.message, status=analysis.status), files
        ), False

    def _users_masks(self, photograph: Input, earlier: Record | None) -> dict[str, Path]:
        """`--masks` may be the result folder itself, in which only the corrected masks are the user's."""
        ours = {self.out / path for path in earlier.own_files(self.out)} if earlier and photograph.masks else set()
        return {name: mask for name, mask in photograph.masks.items() if mask.exists() and mask.resolve() not in ours}

    def _encode(self, name: str, analysis: Analysis, given: Mapping[str, Path]) -> dict[str, bytes]:
        files = dict(zip((overlay_path(name), *viewer_paths(name)), report_pictures(analysis), strict=True))
        for structure, mask in analysis.masks.items():
            if structure not in given or not given[structure].resolve().is_relative_to(self.out / structure):
                files[mask_path(structure, name)] = encode_png(mask)
            if self.probabilities and structure not in given:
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
        note = f"Your own {listing(kept)} was kept. The figures are the models'. To measure your masks, add --masks."
        return replace(record, message=f"{record.message} {note}".strip())


def _failed(record: Record, cause: str) -> Record:
    return replace(record, status="failed", message=f"{cause[:1].upper()}{cause[1:]}.", measurements={})
