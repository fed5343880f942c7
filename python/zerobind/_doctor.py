"""The report on this machine: the core's findings, the frameworks, and a run of a small model."""

import re
from importlib import metadata
from typing import NamedTuple

from . import _native
from ._errors import Error
from ._session import Session

# (float[] x) => (float[] y) { c = Conv(x, x) y = MatMul(c, c) }, which needs both cuDNN and cuBLAS.
_MODEL = bytes.fromhex(
    "08093a3d0a0f0a01780a01781201632204436f6e760a110a01630a016312017922064d61744d756c1201675a090a01781204"
    "0a02080162090a017912040a02080142021012"
)
_FRAMEWORKS = re.compile(r"torch|jax|jax-cuda\d+-plugin|numba(-cuda)?|cupy(-cuda(?P<cupy_cuda>\d+)x)?|numpy")


class Finding(NamedTuple):
    topic: str
    text: str
    fix: str | None = None


def _examine_frameworks(cuda_major: str | None) -> list[Finding]:
    findings = {}
    for package in metadata.distributions():
        name = (package.name or "").lower().replace("_", "-")
        if name in findings or not (known := _FRAMEWORKS.fullmatch(name)):
            continue
        findings[name] = Finding(name, package.version)
        if cuda_major and known["cupy_cuda"] not in (None, cuda_major):
            findings[name] = Finding(
                name,
                f"This CuPy is for CUDA {known['cupy_cuda']}, but ONNX Runtime is for CUDA {cuda_major}.",
                f"Run `pip uninstall -y {name} && pip install --force-reinstall cupy-cuda{cuda_major}x`.",
            )
    return sorted(findings.values())


def _run_a_model(device: str) -> Finding:
    fix = "Run `pip install --force-reinstall 'onnxruntime-gpu[cuda,cudnn]'`."
    try:
        session = Session(_MODEL, device)
        results = [session([[[[call, 1.0]]]]).item() for call in range(5)]
    except Error as error:
        return Finding("model", f"A small model failed on {device}: {error}", fix)
    if results != [(call**2 + 1) ** 2 for call in range(5)]:
        return Finding("model", f"A small model gave wrong results on {device}: {results}.", fix)
    replay = next(line for line in session.explain().splitlines() if line.startswith("Replay"))
    return Finding("model", f"A small model gave the right results on {session.device}. {replay}")


def diagnose() -> list[Finding]:
    core = [Finding(*fields) for fields in _native.diagnose()]
    cuda = re.search(r"for CUDA (\d+)\.$", core[0].text)
    gpus = [finding.topic for finding in core if finding.topic.startswith("cuda:") and not finding.fix]
    is_usable = not any(finding.fix for finding in core if not finding.topic.startswith("cuda:"))
    return [*core, *_examine_frameworks(cuda and cuda[1]), _run_a_model(gpus[0] if gpus and is_usable else "cpu")]
