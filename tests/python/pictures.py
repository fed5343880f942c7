"""Test pictures, and what other libraries make of them."""

import cv2
import numpy as np
from PIL import Image

MATRICES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}


def noise(*shape, seed=0, dtype=np.uint8):
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def opencv(image, width, height):
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


def pillow(image, width, height):
    return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR))


def letterbox(image, width, height, resize=opencv):
    """By Ultralytics' rules."""
    ratio = min(height / image.shape[0], width / image.shape[1])
    inner = resize(image, *(max(1, round(side * ratio)) for side in image.shape[1::-1]))
    top, left = (height - inner.shape[0]) // 2, (width - inner.shape[1]) // 2
    result = np.full((height, width, 3), 114, np.uint8)
    result[top : top + inner.shape[0], left : left + inner.shape[1]] = inner
    return result


def yuv_to_rgb(y, u, v, color_space, full_range, bits=8):
    """By the standards' equations, in levels of 0 to 255, with chroma repeated."""
    unit, (kr, kb) = 1 << (bits - 8), MATRICES[color_space]
    u, v = (plane.repeat(2, 0).repeat(2, 1)[: y.shape[0], : y.shape[1]] - 128.0 * unit for plane in (u, v))
    luma = y / (2**bits - 1) if full_range else np.maximum(y - 16.0 * unit, 0) / (219 * unit)
    span = 2**bits - 1 if full_range else 224 * unit
    red, blue = luma + 2 * (1 - kr) * v / span, luma + 2 * (1 - kb) * u / span
    return np.stack([red, (luma - kr * red - kb * blue) / (1 - kr - kb), blue], -1).clip(0, 1) * 255


def assert_within(levels, actual, expected):
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(np.float64) - expected).max(initial=0) <= levels
