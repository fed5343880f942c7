"""A model's inputs, from files or made up."""

import argparse
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import InputError
from .._frameworks import from_literal, numpy_type
from .._native import Frame, Tensor
from .._preprocess import Preprocess
from .._session import Session, TensorSpec

Feed = dict[str, Any]


def _type_name(spec: TensorSpec) -> str:
    return Tensor.from_pointer(0, [0], spec.type, device="cpu").dtype


def _converted(array: np.ndarray, spec: TensorSpec) -> Any:
    """NumPy saves float64 and int64 unless told otherwise."""
    try:
        return from_literal(array, _type_name(spec))
    except InputError as error:
        raise InputError(f"input '{spec.name}': {error}") from error


def _read_image(path: Path, spec: TensorSpec, arguments: argparse.Namespace) -> Any:
    from PIL import Image, ImageOps

    shape = [size if isinstance(size, int) else None for size in spec.shape or ()]
    if len(shape) != 4:
        raise InputError(f"{path}: an image needs an input with 4 axes, but '{spec.name}' has shape {spec.shape}")
    is_channels_last = shape[1] not in (1, 3) and shape[3] in (1, 3)
    channels, height, width = (shape[3], *shape[1:3]) if is_channels_last else shape[1:]
    with Image.open(path) as opened:
        image = ImageOps.exif_transpose(opened)
    # Pillow would clip 16-bit levels, and not scale them.
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    prepare = Preprocess(
        width or image.width,
        height or image.height,
        fit=arguments.fit,
        dtype=spec.type,
        channels="gray" if channels == 1 else "rgb",
        layout="nhwc" if is_channels_last else "nchw",
        mean=arguments.mean,
        std=arguments.std,
        antialias=True,
        device="cpu",
    )
    return prepare(Frame(np.asarray(image.convert("RGB")), "rgb"))


def _read_arrays(path: Path) -> dict[str | None, np.ndarray] | None:
    """By the names that they were saved with. None if it is not one of NumPy's files."""
    with path.open("rb") as file:
        if not file.read(6).startswith((np.lib.format.MAGIC_PREFIX, b"PK")):
            return None
    try:
        loaded = np.load(path)
        return {None: loaded} if isinstance(loaded, np.ndarray) else {key: np.asarray(loaded[key]) for key in loaded}
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: {error}") from error


def read(session: Session, arguments: argparse.Namespace) -> Feed:
    """What has no name goes to the remaining inputs, in order."""
    specs = {spec.name: spec for spec in session.get_inputs() + session.get_overridable_initializers()}
    given: list[tuple[str | None, Path | np.ndarray]] = []
    for word in arguments.inputs:
        name, path = (None, word) if "=" not in word or Path(word).exists() else word.split("=", 1)
        arrays = _read_arrays(Path(path))
        if arrays is None:
            given.append((name, Path(path)))
        elif len(arrays) == 1:
            given += [(name or (key if key in specs else None), array) for key, array in arrays.items()]
        elif name is not None:
            raise InputError(f"{path}: expected one array for '{name}', got {len(arrays)}")
        else:
            given += [(None if re.fullmatch(r"arr_\d+", str(key)) else key, array) for key, array in arrays.items()]
    remaining = [name for name in specs if all(name != taken for taken, _ in given)]
    feed = {}
    for name, value in given:
        if name is None and not remaining:
            raise InputError(f"expected at most {len(specs)} input(s), got {len(given)}")
        spec = _find(specs, name or remaining.pop(0))
        if spec.name in feed:
            raise InputError(f"input '{spec.name}' was given twice")
        feed[spec.name] = _read_image(value, spec, arguments) if isinstance(value, Path) else _converted(value, spec)
    return feed


def _find(specs: dict[str, TensorSpec], name: str) -> TensorSpec:
    if name not in specs:
        raise InputError(f"there is no input '{name}'; there are {list(specs)}")
    return specs[name]


def complete(session: Session, feed: Feed, shape_options: list[str]) -> Feed:
    """Adds seeded reals, and ones for integers, which suit tokens and masks alike. Axes of one name share a size."""
    specs = {spec.name: spec for spec in session.get_inputs()}
    shapes = {name: array.shape for name, array in feed.items() if name in specs}
    for option in shape_options:
        if not (parts := re.fullmatch(r"(.+)=(\d{1,9}(x\d{1,9})*)?", option)):
            raise InputError(f"--shape: expected something like name=1x3x224x224, got '{option}'")
        shapes[_find(specs, parts[1]).name] = tuple(map(int, re.findall(r"\d+", parts[2] or "")))
    sizes = {
        axis: size
        for name in shapes
        for axis, size in zip(specs[name].shape or (), shapes[name], strict=False)
        if isinstance(axis, str)
    }
    random, made = np.random.default_rng(0), {}
    for name in (name for name in specs if name not in feed):
        declared, dtype = specs[name].shape, numpy_type(_type_name(specs[name]))
        shape = shapes.get(name, [sizes.get(axis) if isinstance(axis, str) else axis for axis in declared or ()])
        if None in shape:
            example = "x".join(str(size or 1) for size in shape)
            raise InputError(f"input '{name}' has shape {declared}: add an option such as --shape {name}={example}")
        made[name] = np.ones(shape, dtype) if dtype.kind in "biu" else np.asarray(random.standard_normal(shape), dtype)
    return feed | made
