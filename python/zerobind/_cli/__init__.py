"""The `zerobind` command."""

import argparse
import json
import sys
from pathlib import Path
from typing import NoReturn

from .. import _doctor
from .._errors import Error
from .._session import Session


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def _run_doctor(arguments: argparse.Namespace) -> int:
    findings = _doctor.diagnose()
    if arguments.json:
        print(json.dumps([finding._asdict() for finding in findings], indent=1))
    else:
        for topic, text, fix in findings:
            print(f"FAULT {topic}: {text}\n      {fix}" if fix else f"ok    {topic}: {text}")
    return int(any(finding.fix for finding in findings))


def _open(arguments: argparse.Namespace) -> Session:
    return Session(arguments.model, arguments.device, fuse=arguments.fuse)


def _run_model(arguments: argparse.Namespace) -> int:
    from . import inputs, outputs

    session = _open(arguments)
    names = [spec.name for spec in session.get_outputs()]
    if arguments.output:
        outputs.check_target(arguments.output, names)
    results = dict(zip(names, outputs.on_host(session, inputs.read(session, arguments)), strict=True))
    if arguments.output:
        outputs.save(arguments.output, results)
    for name, result in results.items():
        print(f"{name}: {result.dtype}{list(result.shape)}")
    return 0


def _explain(arguments: argparse.Namespace) -> int:
    from . import inputs

    session = _open(arguments)
    if arguments.inputs or arguments.shape:
        feed = inputs.complete(session, inputs.read(session, arguments), arguments.shape)
        # Enough for a replay.
        for _ in range(4):
            session.run(None, feed)
    print(session.explain().rstrip())
    return 0


def _bench(arguments: argparse.Namespace) -> int:
    from . import bench, inputs

    session = _open(arguments)
    return bench.run(session, inputs.complete(session, inputs.read(session, arguments), arguments.shape), arguments)


def _make_parser() -> argparse.ArgumentParser:
    model = _Parser(add_help=False)
    model.add_argument("model", type=Path, help="an ONNX file")
    model.add_argument("inputs", nargs="*", metavar="[NAME=]FILE", help="a .npy, .npz or image file")
    model.add_argument("--device", default="cuda", help="cuda (default), cuda:N or cpu")
    model.add_argument("--no-fuse", dest="fuse", action="store_false", help="leave every node to ONNX Runtime")
    images = model.add_argument_group("images", "They become RGB from 0 to 1, at the input's size.")
    images.add_argument("--fit", default="letterbox", choices=["letterbox", "stretch", "cover"])
    images.add_argument("--mean", type=float, nargs="+", default=[0], help="one number, or one for each channel")
    images.add_argument("--std", type=float, nargs="+", default=[1], help="likewise")
    shapes = _Parser(add_help=False)
    shapes.add_argument(
        "--shape", action="append", default=[], metavar="NAME=1x3x224x224", help="for an input with no file"
    )

    parser = _Parser(prog="zerobind")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    run = commands.add_parser("run", parents=[model], help="run a model on files")
    run.add_argument("--output", "-o", type=Path, help="a .npz file, or a .npy file for one output")
    run.set_defaults(command=_run_model)
    bench = commands.add_parser("bench", parents=[model, shapes], help="time a model beside ONNX Runtime's own ways")
    bench.add_argument("--json", action="store_true", help="print an object in place of the table")
    bench.add_argument("--plot", type=Path, metavar="FILE", help="save a chart, such as times.png")
    bench.add_argument("--tolerance", type=float, default=0.03, help="as a share of each output's largest value")
    bench.set_defaults(command=_bench)
    explain = commands.add_parser("explain", parents=[model, shapes], help="say how a model is run")
    explain.set_defaults(command=_explain)
    doctor = commands.add_parser("doctor", help="check the driver, GPUs and libraries, and say how to fix each fault")
    doctor.add_argument("--json", action="store_true", help="print a list of objects with topic, text and fix")
    doctor.set_defaults(command=_run_doctor)
    return parser


def main(words: list[str] | None = None) -> int:
    parser = _make_parser()
    arguments, rest = parser.parse_known_args(words)
    # argparse leaves over the files that follow an option.
    if unknown := [word for word in rest if word.startswith("-") or "inputs" not in arguments]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if rest:
        arguments.inputs += rest
    try:
        return int(arguments.command(arguments))
    except ModuleNotFoundError as error:
        message = f"{error}. Run `pip install 'zerobind[cli]'`."
    except (Error, OSError, MemoryError) as error:
        message = str(error)
    print("zerobind:", *message.split(), file=sys.stderr)
    return 1
