import cv2
import pytest
import skimage
import torch
from graphs import EXAMPLES, run_python
from torch.testing import assert_close
from transformers import AutoModelForCausalLM


def test_the_demo():
    printed = run_python(EXAMPLES / "demo.py")
    assert f"Device: {'cuda:0' if torch.cuda.is_available() else 'cpu'}" in printed
    assert "Result: right" in printed
    assert "plain ONNX Runtime" in printed


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"])
def test_cupy_arrays(example):
    run = example("cupy_arrays")
    assert_close(torch.from_dlpack(run.shares), torch.from_dlpack(run.scores).softmax(1))
    assert run.session.stats()["host_copies"] == 0


def test_torch_linear(example):
    run = example("torch_linear")
    assert_close(run.y.cpu(), run.linear(run.x.cpu()), atol=5e-3, rtol=0)


@pytest.mark.exports
def test_gpt2_logits(example, device, has_real_weights):
    run = example("gpt2_logits")
    assert (run.logits.shape, run.logits.device.type) == ((2, 128, 50257), device)
    assert run.logits.isfinite().all()
    if has_real_weights:
        expected = AutoModelForCausalLM.from_pretrained("openai-community/gpt2")(run.ids.cpu()).logits
        assert_close(run.logits.cpu(), expected, atol=1e-3 if device == "cpu" else 1, rtol=1e-4)


@pytest.mark.exports
def test_sentence_similarity(example, device, has_real_weights):
    similarity = example("sentence_similarity").similarity
    assert_close(similarity.diagonal(), torch.ones(3, device=device), atol=1e-3, rtol=0)
    if has_real_weights:
        assert similarity[0, 1] > 0.3 > 0.1 > similarity[0, 2]


def test_forecast(example, device):
    run = example("forecast")
    assert len(run.forecasts) == 10
    assert all(value == pytest.approx(run.signal(time), abs=1e-6) for time, value in run.forecasts.items())
    assert run.session.stats()["host_copies"] == (1 if device == "cuda" else 0)


@pytest.mark.exports
def test_detection(example, has_real_weights, tmp_path):
    run, photo = example("detect"), skimage.data.chelsea()[..., ::-1].copy()
    detections = run.detect(run.as_decoded(photo), 0.9 if has_real_weights else 0)
    assert all(0 <= left <= right <= 450 and 0 <= top <= bottom <= 300 for _, (left, top, right, bottom) in detections)
    run.save_with_boxes(photo, detections, str(tmp_path / "boxes.png"))
    assert (cv2.imread(tmp_path / "boxes.png") == (0, 255, 0)).all(-1).any()
    if has_real_weights:
        # The cat fills most of the photo.
        [(left, top, right, bottom)] = [box for label, box in detections if label == "cat"]
        assert (right - left) * (bottom - top) > 0.7 * 450 * 300
