"""Move exported models to a machine that cannot take their weights.

    seed_weights.py strip MODELS SMALL    copies the graphs, with the mean and deviation of each large weight
    seed_weights.py fill SMALL            draws the weights again, from a fixed seed

The results are meaningless, but the models do the same work.
"""

import argparse
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

LARGE = 1024


def strip(source: Path, target: Path) -> None:
    model = onnx.load(source)
    recipes, offset = [], 0
    for weight in model.graph.initializer:
        values = numpy_helper.to_array(weight)
        if values.size < LARGE or values.dtype.kind != "f":
            continue
        wide = values.astype(np.float64)
        recipes.append((offset, values.size, weight.data_type, wide.mean(), wide.std()))
        stub = onnx.TensorProto(name=weight.name, dims=weight.dims, data_type=weight.data_type)
        stub.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": f"{target.stem}.weights", "offset": offset, "length": values.nbytes}.items():
            stub.external_data.add(key=key, value=str(value))
        weight.CopyFrom(stub)
        offset += -(-values.nbytes // 4096) * 4096
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(model.SerializeToString())
    target.with_suffix(".recipe").write_text(json.dumps(recipes))


def fill(recipe: Path) -> None:
    with recipe.with_suffix(".weights").open("wb") as file:
        for offset, size, data_type, mean, deviation in json.loads(recipe.read_text()):
            file.seek(offset)
            # A weight that two files share gets the same values in both.
            random = np.random.default_rng(np.array([mean, deviation], np.float32).view(np.uint32))
            values = random.standard_normal(size, np.float32) * deviation + mean
            values.astype(helper.tensor_dtype_to_np_dtype(data_type)).tofile(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["strip", "fill"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("target", type=Path, nargs="?")
    arguments = parser.parse_args()
    if arguments.action == "strip":
        # For the tokenizers and settings.
        shutil.copytree(arguments.folder, arguments.target, ignore=shutil.ignore_patterns("*.onnx", ".*"))
        for model in arguments.folder.rglob("*.onnx"):
            strip(model, arguments.target / model.relative_to(arguments.folder))
        (arguments.target / "seeded").touch()
    else:
        with ThreadPoolExecutor() as pool:
            list(pool.map(fill, arguments.folder.rglob("*.recipe")))


if __name__ == "__main__":
    main()
