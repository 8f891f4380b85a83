"""Frame-difference energy on thumbnails, less a sensor's noise and the camera's own movement."""

import cv2
import numpy as np

from pegasus.video.picture import Picture, resize

THUMBNAIL = (128, 72)
BLUR = (3, 3)  # with the shrinking, it averages enough pixels to cancel a sensor's noise
NOISE_LEVELS = 4
MIN_TRACKS = 8


def thumbnail_of(picture: Picture) -> np.ndarray:
    """(72, 128, 3) YCbCr. Rows and columns are skipped first, since this is made of every frame."""
    planes = (plane[:: max(len(plane) // 288, 1), :: max(plane.shape[1] // 512, 1)] for plane in picture.planes)
    return cv2.blur(cv2.merge([resize(np.ascontiguousarray(plane), THUMBNAIL) for plane in planes]), BLUR)


def differences(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    first, second, third = cv2.split(cv2.absdiff(before, after))
    return cv2.max(cv2.max(first, second), third)


def energy(before: np.ndarray, after: np.ndarray, where: np.ndarray | None = None) -> float:
    """The mean difference beyond noise, in levels."""
    return cv2.mean(np.maximum(differences(before, after), NOISE_LEVELS), where)[0] - NOISE_LEVELS


def own_motion(before: np.ndarray, after: np.ndarray) -> float:
    """The energy that no pan, zoom or shake of the camera explains. Those go on for whole shots, and end none."""
    plain = energy(before, after)
    old, new = (np.ascontiguousarray(thumbnail[..., 0]) for thumbnail in (before, after))
    points = cv2.goodFeaturesToTrack(old, 80, 0.01, 5) if plain else None
    if points is None or len(points) < MIN_TRACKS:
        return plain
    moved, found, _ = cv2.calcOpticalFlowPyrLK(old, new, points, points.copy(), winSize=(15, 15), maxLevel=3)
    if np.count_nonzero(found) < MIN_TRACKS:
        return plain
    camera, _ = cv2.estimateAffinePartial2D(points[found > 0], moved[found > 0], ransacReprojThreshold=0.7)
    if camera is None:
        return plain
    shown = cv2.warpAffine(np.ones_like(old), camera, THUMBNAIL, flags=cv2.INTER_NEAREST)
    warped = cv2.warpAffine(before, camera, THUMBNAIL, borderMode=cv2.BORDER_REPLICATE)
    return min(plain, energy(warped, after, shown)) if np.count_nonzero(shown) > shown.size / 2 else plain
