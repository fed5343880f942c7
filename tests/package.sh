#!/usr/bin/env bash
# Builds the sdist, and the wheel from it, into dist/. Then installs the wheel outside the checkout and runs the demo.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT

python -m build --outdir "$work/dist" > "$work/build.log" 2>&1 || { cat "$work/build.log"; exit 1; }
cp -r "$work/dist" .
cp examples/demo.py "$work"
cd "$work"
python -m venv fresh
fresh/bin/pip install --quiet dist/*.whl onnx
fresh/bin/python demo.py
fresh/bin/zerobind --help
