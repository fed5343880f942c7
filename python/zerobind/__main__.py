"""The `zerobind` command."""

import argparse
import json
import sys

from . import _doctor


def _run_doctor(arguments: argparse.Namespace) -> int:
    findings = _doctor.diagnose()
    if arguments.json:
        print(json.dumps([finding._asdict() for finding in findings], indent=1))
    else:
        for topic, text, fix in findings:
            print(f"FAULT {topic}: {text}\n      {fix}" if fix else f"ok    {topic}: {text}")
    return int(any(finding.fix for finding in findings))


def main() -> int:
    parser = argparse.ArgumentParser(prog="zerobind")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    doctor = commands.add_parser("doctor", help="check the driver, GPUs and libraries, and say how to fix each fault")
    doctor.add_argument("--json", action="store_true", help="print a list of objects with topic, text and fix")
    doctor.set_defaults(run=_run_doctor)
    arguments = parser.parse_args()
    return int(arguments.run(arguments))


if __name__ == "__main__":
    sys.exit(main())
