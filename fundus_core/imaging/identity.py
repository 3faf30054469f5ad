"""Recognising a photograph after it was resized, compressed again, brightened, flipped or turned by a right angle."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fundus_core.files.hashes import pixel_hash
from fundus_core.imaging.fov import Fov

SIDE = 24
# Of 576 bits, different patients differ in over 180. A copy of 400 pixels differs in about 30, and one of 224 in 80.
MOST_DIFFERENT_BITS = 170


class Identity(NamedTuple):
    """The hash of a photograph's pixels, and the signature that its copies share."""

    hash: str
    signature: str | None

    @classmethod
    def of(cls, image: np.ndarray, fov: Fov | None) -> "Identity":
        """A picture without a FOV, such as CIFAR-10's, is too small for a signature."""
        return cls(pixel_hash(image), _signature(image, fov) if fov else None)


def _signature(image: np.ndarray, fov: Fov) -> str | None:
    """For a grid over the FOV's middle, which cells are brighter than their neighbours. None if it shows no detail."""
    left, top, width, height = fov.box
    middle = image[top + height // 6 : top + height - height // 6, left + width // 6 : left + width - width // 6, 1]
    step = max(min(middle.shape) // (20 * SIDE), 1)
    cells = cv2.resize(middle[::step, ::step].astype(np.float32), (SIDE + 2,) * 2, interpolation=cv2.INTER_AREA)
    detail = (cells - cv2.blur(cells, (3, 3)))[1:-1, 1:-1]
    return (
        b64encode(np.packbits(detail > np.median(detail)).data).decode() if np.median(np.abs(detail)) > 0.02 else None
    )


class Known:
    """A set of photographs that also holds their copies."""

    def __init__(self, identities: Sequence[Identity]) -> None:
        self._hashes = {identity.hash for identity in identities}
        signatures = b"".join(b64decode(signature) for _, signature in identities if signature)
        self._known = np.frombuffer(signatures, np.uint64).reshape(-1, 1, SIDE * SIDE // 64)

    def __contains__(self, identity: Identity) -> bool:
        pixels, signature = identity
        if pixels in self._hashes or not signature:
            return pixels in self._hashes
        bits = np.unpackbits(np.frombuffer(b64decode(signature), np.uint8)).reshape(SIDE, SIDE)
        turns = [np.rot90(side, quarters).ravel() for side in (bits, bits.T) for quarters in range(4)]
        versions = np.packbits(turns, axis=1).view(np.uint64)
        return bool((np.bitwise_count(self._known ^ versions).sum(axis=2) <= MOST_DIFFERENT_BITS).any())
