"""Spots of a picture that are found again after it is cropped, turned, flipped or recoloured."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lesionforge.data.pixels.images import Pixels
from lesionforge.data.pixels.opencv import importing_opencv
from lesionforge.data.seeds import derive_rng

with importing_opencv():
    import cv2

KEYPOINT = np.dtype([("code", "<u8", 2), ("place", "u1", 2), ("mirrored", "?"), ("used", "?")])
"""128 bits that say how a spot looks, and its x and y in 256ths of the picture's side."""
Keypoints = NDArray[np.void]
Descriptors = NDArray[np.float32]

# Stored pictures are squeezed square, which shears a photo that was turned before. So each is
# also looked at in the shapes of a landscape and of a portrait photo.
_ASPECTS = (1, 4 / 3, 3 / 4)
_PER_ASPECT = 40
PER_IMAGE = len(_ASPECTS) * _PER_ASPECT
_LARGEST_SIDE, _SHRINK = 80, 5 / 8  # SIFT doubles the side again
_BITS, _DIRECTIONS = 128, 64
# A SIFT descriptor is 4 x 4 cells of 8 angles. A mirror reverses the rows and the angles.
_MIRROR = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


@dataclass(frozen=True)
class Coder:
    """Shortens descriptors to bits, each of which parts the usual spots about in half."""

    mean: Descriptors
    planes: Descriptors

    @classmethod
    def fit(cls, images: Iterable[Pixels]) -> Self:
        descriptors = np.concatenate([_describe(image)[0] for image in images])
        count = max(len(descriptors), 1)
        mean = descriptors.sum(0) / count
        variances, axes = np.linalg.eigh((descriptors - mean).T @ (descriptors - mean) / count)
        whitening = axes[:, -_DIRECTIONS:] / np.sqrt(variances[-_DIRECTIONS:] + 1e-4)
        planes = whitening @ derive_rng("keypoint codes").normal(size=(_DIRECTIONS, _BITS))
        return cls(mean.astype(np.float32), planes.astype(np.float32))

    def keypoints(self, image: Pixels) -> Keypoints:
        """Always PER_IMAGE rows. A plain picture leaves some unused."""
        descriptors, places, mirrored = _describe(image)
        keypoints = np.zeros(PER_IMAGE, KEYPOINT)
        found = keypoints[: len(descriptors)]
        found["code"] = np.packbits((descriptors - self.mean) @ self.planes > 0, axis=1).view("<u8")
        found["place"] = (places * 256).clip(0, 255)
        found["mirrored"], found["used"] = mirrored, True
        return keypoints


def distances(codes: NDArray[np.uint64], others: NDArray[np.uint64]) -> NDArray[np.uint8]:
    """How many bits differ."""
    # Half by half, since NumPy is slow along so short an axis.
    low, high = (np.bitwise_count(codes[..., half] ^ others[..., half]) for half in range(2))
    return low + high


def _describe(image: Pixels) -> tuple[Descriptors, NDArray[np.float64], NDArray[np.bool_]]:
    """Descriptors, places from 0 to 1, and whether each descriptor was mirrored."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    side = min(_LARGEST_SIDE, len(grey) * _SHRINK)
    sift = cv2.SIFT.create(
        _PER_ASPECT, nOctaveLayers=2, contrastThreshold=0.01, sigma=1.4, enable_precise_upscale=True
    )
    found: list[NDArray[Any]] = [np.empty((0, 128), np.float32)]
    places = [np.empty((0, 2))]
    for aspect in _ASPECTS:
        shape = round(side * aspect**0.5), round(side / aspect**0.5)
        small = cv2.resize(grey, shape, interpolation=cv2.INTER_AREA)
        cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX)
        points, described = sift.detectAndCompute(small, np.ones_like(small))
        if points:
            found.append(described[:_PER_ASPECT])
            places.append((np.array([point.pt for point in points[:_PER_ASPECT]]) + 0.5) / shape)
    descriptors = np.concatenate(found)
    descriptors = np.sqrt(descriptors / descriptors.sum(1, keepdims=True).clip(1))
    # With the stronger half always first, a spot and its mirror image get one descriptor.
    mirrored = descriptors[:, :64].sum(1) < descriptors[:, 64:].sum(1)
    descriptors[mirrored] = descriptors[mirrored][:, _MIRROR]
    return descriptors, np.concatenate(places), mirrored
