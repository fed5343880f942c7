"""Tells the core where pip put ONNX Runtime and NVIDIA's libraries, without importing them."""

import os
from collections.abc import Iterable
from importlib.util import find_spec

from . import _native


def _package_folders(name: str) -> Iterable[str]:
    spec = find_spec(name)
    return (spec and spec.submodule_search_locations) or ()


def wheel_folders() -> list[str]:
    folders = [os.path.join(package, "capi") for package in _package_folders("onnxruntime")]
    for nvidia in _package_folders("nvidia"):
        folders += [os.path.join(nvidia, component, "lib") for component in sorted(os.listdir(nvidia))]
    return folders


def announce_wheels() -> None:
    for folder in wheel_folders():
        _native.add_library_directory(os.fsencode(folder))
