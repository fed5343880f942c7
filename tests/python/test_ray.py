"""The Ray examples, on a local cluster with two workers on the CPU device."""

import copy
import json
import os
import pickle
import runpy
import signal
import socket
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from graphs import ADD_ONE, EXAMPLES, model, values
from PIL import Image

import zerobind as zb

# Its label is the brightest channel.
BRIGHTEST = model("(float[N, 3, 8, 8] x) => (float[N, 3] y) { m = GlobalAveragePool(x) y = Flatten(m) }")


def test_a_session_pickles_as_its_recipe(device, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(ADD_ONE)
    for source in "model.onnx", ADD_ONE:
        monkeypatch.chdir(tmp_path)
        session = zb.Session(source, device, output_type="zerobind", replay=False)
        session(values(3))
        monkeypatch.chdir("/")
        for twin in pickle.loads(pickle.dumps(session)), copy.deepcopy(session):
            assert (twin.device, twin.stats()["calls"]) == (session.device, 0)
            assert "replay off" in twin.explain()
            np.testing.assert_array_equal(twin(values(3)).numpy(), values(3) + 1)


def test_unpickling_without_the_file_is_a_model_error(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(ADD_ONE)
    pickled = pickle.dumps(zb.Session(path, "cpu"))
    path.unlink()
    with pytest.raises(zb.ModelError, match=r"model\.onnx"):
        pickle.loads(pickled)


def test_a_preprocess_pickles_as_its_recipe(device):
    prepare = zb.Preprocess(
        5, 4, fit="cover", channels="bgr", dtype=np.float16, mean=iter([0.1, 0.2, 0.3]), device=device
    )
    frame = zb.Frame(np.random.default_rng(0).integers(0, 256, (9, 7, 3), np.uint8), "rgb")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(prepare))(frame), prepare(frame), strict=True)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    import ray

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Without this file, Ray asks the clouds' metadata addresses where it is, even with its statistics off.
        ((home := tmp_path_factory.mktemp("home")) / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        patch.setenv("HOME", str(home))
        patch.syspath_prepend(EXAMPLES)
        patch.setattr("common.DEVICE", "cpu")
        ray.init(
            "local",
            num_cpus=4,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=100 << 20,
            _node_ip_address="127.0.0.1",
        )
        yield
        ray.shutdown()


def open_model():
    return zb.Preprocess(8, 8, fit="stretch", device="cpu", output_type="zerobind"), zb.Session(BRIGHTEST, "cpu")


def save_photo(path, label):
    Image.new("RGB", (20 + label, 30), tuple(200 * np.eye(3, dtype=int)[label])).save(path)
    return path


@pytest.mark.long
def test_every_row_comes_out_once_though_a_worker_is_killed(cluster, tmp_path):
    example = runpy.run_path(EXAMPLES / "ray_batch.py")
    (photos := tmp_path / "photos").mkdir()
    expected = {save_photo(photos / f"{i}.png", i % 3).name: i % 3 for i in range(200)}

    class Mortal(example["Classifier"]):
        def __call__(self, rows):
            result = super().__call__(rows)
            (tmp_path / f"worker-{os.getpid()}").touch()
            if str(photos / "120.png") in rows["path"] and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return result

    rows = example["classify"](str(photos), open_model(), 2, Mortal).take_all()
    assert sorted((Path(row["path"]).name, row["label"]) for row in rows) == sorted(expected.items())
    assert (tmp_path / "killed").exists()
    assert len(list(tmp_path.glob("worker-*"))) >= 2


@pytest.mark.long
def test_a_deployment_answers_over_http(cluster, tmp_path):
    from ray import serve

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve.start(http_options={"host": "127.0.0.1", "port": port})
    serve.run(runpy.run_path(EXAMPLES / "ray_serve.py")["application"](open_model(), 2))
    post = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    for label in 0, 1, 2, 1:
        with post(f"http://127.0.0.1:{port}", save_photo(tmp_path / "photo.png", label).read_bytes()) as response:
            assert json.load(response) == {"label": label}
    with pytest.raises(urllib.error.HTTPError, match="400"):
        post(f"http://127.0.0.1:{port}", b"not a picture")
    serve.shutdown()
