"""A model's outputs, on the host and in files."""

import zipfile
from pathlib import Path

import numpy as np

from .._arrays import asarray
from .._errors import InputError
from .._session import Session
from .inputs import Feed


def on_host(session: Session, feed: Feed) -> list[np.ndarray]:
    arrays = [asarray(result, "cpu").numpy() for result in session.run(None, feed)]
    # NumPy's files cannot name bfloat16 or float8, which float32 holds exactly.
    return [array if array.dtype.type.__module__ == "numpy" else array.astype(np.float32) for array in arrays]


def check_target(path: Path, names: list[str]) -> None:
    if path.suffix not in (".npy", ".npz"):
        raise InputError(f"--output: expected a .npz or a .npy file, got {path}")
    if path.suffix == ".npy" and len(names) != 1:
        raise InputError(f"--output: {len(names)} outputs need a .npz file")


def save(path: Path, arrays: dict[str, np.ndarray]) -> None:
    if path.suffix == ".npy":
        np.save(path, next(iter(arrays.values())))
        return
    # np.savez would take an output called "file" for its own argument.
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
