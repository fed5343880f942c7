"""`zerobind run`, `bench` and `explain`."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from graphs import ADD_ONE, NON_ZERO, SUM_AND_DIFFERENCE, model, run_python, unary, values
from PIL import Image

from zerobind._cli import bench, main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Returns what was printed, or the one line of the complaint if `fails`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bench, "ROUND_SECONDS", 0.001)

    def run(words, source, device="cpu", fails=False):
        Path("model.onnx").write_bytes(source)
        verb, *rest = words.split()
        try:
            status = main([verb, "model.onnx", "--device", device, *rest])
        except SystemExit as stop:
            status = stop.code
        printed, complaint = capsys.readouterr()
        assert (status != 0, complaint.count("\n")) == (fails, int(fails)), complaint
        return complaint if fails else printed

    return run


@pytest.mark.parametrize("files", ["a.npy b.npy", "b=b.npy a.npy", "named.npz", "plain.npz", "only_b.npz a.npy"])
def test_arrays_go_by_name_or_in_order(command, device, files):
    a, b = values(3).astype(">f8"), np.array([1, 2, 3])
    np.save("a.npy", a), np.save("b.npy", b)
    np.savez("named.npz", b=b, a=a), np.savez_compressed("plain.npz", a, b), np.savez("only_b.npz", b=b)
    assert command(f"run {files} --output y.npz", SUM_AND_DIFFERENCE, device) == "sum: float32[3]\ngap: float32[3]\n"
    np.testing.assert_allclose(np.load("y.npz")["gap"], a - b, 1e-6)


def test_any_output_can_be_saved(command):
    np.save("x.npy", np.float32(1.5))
    source = model("(float x) => (bfloat16 file) { file = Cast<to = 16>(x) }")
    command("run x.npy -o y.npz", source), command("run x.npy -o y.npy", source)
    assert np.load("y.npz")["file"] == np.load("y.npy") == 1.5


@pytest.mark.parametrize(("mode", "colour"), [("RGB", (51,) * 3), ("RGBA", (51,) * 4), ("L", 51), ("I;16", 51 * 257)])
@pytest.mark.parametrize(("declared", "shape"), [("N, 3, 4, 6", (1, 3, 4, 6)), ("1, H, W, 1", (1, 8, 12, 1))])
def test_an_image_is_fitted_to_the_input(command, device, mode, colour, declared, shape):
    Image.new(mode, (12, 8), colour).save("photo.png")
    command("run photo.png --mean 0.1 --std 0.5 -o y.npy", unary("Identity", shape=f"[{declared}]"), device)
    np.testing.assert_allclose(np.load("y.npy"), np.full(shape, 0.2), atol=1e-3)


def test_a_photo_is_turned_upright(command):
    (tags := Image.Exif())[0x0112] = 6
    Image.new("RGB", (12, 8)).save("photo.jpg", exif=tags)
    assert command("run photo.jpg", unary("Identity", shape="[1, 3, H, W]")) == "y: float32[1, 3, 12, 8]\n"


@pytest.mark.parametrize(
    ("words", "source", "complaint"),
    [
        ("run missing.npy", ADD_ONE, "No such file"),
        ("run", ADD_ONE, "missing input 'x'"),
        ("run x.npy x.npy", ADD_ONE, "at most 1 input(s), got 2"),
        ("run x=x.npy x=x.npy", ADD_ONE, "given twice"),
        ("run z=x.npy", ADD_ONE, "no input 'z'"),
        ("run x.npy", unary("Neg", "int64"), "input 'x': expected int64, which cannot hold 0.12"),
        ("run objects.npy", ADD_ONE, "objects.npy: Object arrays"),
        ("run cut.npy", ADD_ONE, "cut.npy: "),
        ("run model.onnx", unary("Neg", shape="[1, 3, 4, 4]"), "cannot identify image"),
        ("run x.npy", b"junk", "did not load"),
        ("run x.npy x.npy -o y.npy", SUM_AND_DIFFERENCE, "need a .npz"),
        ("run x.npy -o model.onnx", ADD_ONE, "expected a .npz"),
        ("run x.npy --fast", ADD_ONE, "unrecognized arguments: --fast"),
        ("bench", SUM_AND_DIFFERENCE, "--shape a=1"),
        ("bench --shape a=three", SUM_AND_DIFFERENCE, "expected something like"),
        ("bench --shape a=3 --plot chart.doc", SUM_AND_DIFFERENCE, "--plot"),
        ("bench --shape x=99", unary("RandomNormalLike"), "the results differ"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_gets_one_line(command, words, source, complaint):
    np.save("x.npy", values(3)), np.save("objects.npy", np.array([{}]))
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-3])
    assert complaint in command(words, source, fails=True)


def test_a_missing_extra_is_named(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "zerobind[cli]" in command("bench --shape x=3 --plot chart.png", ADD_ONE, fails=True)


def test_bench_prints_a_table_or_json_and_plots(command, device):
    assert "IOBinding" in command("bench --shape x=5", NON_ZERO, device)
    report = json.loads(command("bench --shape a=7 --json --plot chart.png", SUM_AND_DIFFERENCE, device))
    assert report["shapes"] == {"a": [7], "b": [7]}
    assert list(report["results"]) == ["zerobind", "IOBinding", "ONNX Runtime with NumPy"]
    assert all(row["microseconds"] > 0 and row["difference"] == 0 for row in report["results"].values())
    assert Image.open("chart.png").width > 300


def test_results_agree_only_with_the_same_nan_and_infinities():
    usual = np.array([np.nan, np.inf, 4, 1])
    assert bench.difference(usual * [1, 1, 1, 2], usual) == 0.25
    assert [bench.difference(other, usual) for other in (usual[:3], usual * [1, -1, 1, 1], np.nan_to_num(usual))] == [
        1
    ] * 3


def test_explain(command, device):
    assert ("replayed as" in command("explain --shape x=2x3", ADD_ONE, device)) == (device == "cuda")
    assert run_python("-m", "zerobind", "explain", "model.onnx", "--device", device).startswith(f"Device: {device}")
