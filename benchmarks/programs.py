"""Where the compiled tests, examples and benchmarks are, and how they find the libraries that pip installed."""

import os
from pathlib import Path

from zerobind._libraries import wheel_folders

FOLDER = Path(os.environ.get("ZEROBIND_PROGRAMS", Path(__file__).parents[1] / "build" / "native" / "bin"))


def command(program: str, *arguments: object) -> list[str]:
    return [*(["dotnet"] if program.endswith(".dll") else []), str(FOLDER / program), *map(str, arguments)]


def environment() -> dict[str, str]:
    folders = [*wheel_folders(), str(FOLDER), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    runtime = next(Path(folders[0]).glob("libonnxruntime.so.*"))
    return {"ZEROBIND_ORT_LIBRARY": str(runtime), **os.environ, "LD_LIBRARY_PATH": os.pathsep.join(folders)}
