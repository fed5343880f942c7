"""Models, their descriptions and the session's options."""

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import ADD_ONE, CALLS, assert_replayed, model, unary, values
from numpy.testing import assert_array_equal

import zerobind as zb

WEIGHTS = values(4096)
SCALE = model("(float[4096] x) => (float[4096] y) { y = Mul(x, w) }", w=WEIGHTS)


def save_with_external_data(folder):
    folder.mkdir()
    onnx.save(onnx.load_from_string(SCALE), folder / "model.onnx", save_as_external_data=True, location="model.data")
    return folder / "model.onnx"


def assert_scales(session):
    for _ in range(CALLS):
        assert_array_equal(session(np.ones(4096, np.float32)), WEIGHTS)
    assert_replayed(session)


@pytest.mark.parametrize("convert", [bytes, bytearray, memoryview])
def test_a_model_from_bytes(device, convert):
    assert_scales(zb.Session(convert(SCALE), device))


@pytest.mark.parametrize("convert", [str, lambda path: path])
def test_a_model_with_external_data(device, tmp_path, convert):
    path = save_with_external_data(tmp_path / "modèle $(x) 1")
    assert_scales(zb.Session(convert(path), device))
    assert sorted(file.name for file in path.parent.iterdir()) == ["model.data", "model.onnx"]


def test_a_model_behind_links_as_in_a_hub_cache(device, tmp_path):
    blobs = save_with_external_data(tmp_path / "blobs").parent
    (snapshot := tmp_path / "snapshot").mkdir()
    for file in list(blobs.iterdir()):
        (snapshot / file.name).symlink_to(file.rename(blobs / f"hash-{file.suffix[1:]}"))
    assert_scales(zb.Session(snapshot / "model.onnx", device))


def test_loading_leaves_no_temporary_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    zb.Session(SCALE, "cpu")
    assert not [path for path in tmp_path.iterdir() if path.name.startswith("zerobind")]


def test_a_damaged_or_missing_model(device, tmp_path):
    path = save_with_external_data(tmp_path / "model")
    path.with_suffix(".data").unlink()
    for source, message in [
        (path, "model.data"),
        (tmp_path / "no.onnx", "no.onnx"),
        (SCALE[:99], "load"),
        (b"", "load"),
    ]:
        with pytest.raises(zb.ModelError, match=message):
            zb.Session(source, device)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (unary("Identity", "string", "[1]"), "input 'x' holds strings"),
        (model("(float[1] x) => (seq(float[1]) y) { y = SequenceConstruct(x) }"), "output 'y' is a sequence"),
        (model("(int4[5] x) => (float[5] y) <float s = {1}> { y = DequantizeLinear(x, s) }", 21), "input 'x'.*int4"),
        (unary("Identity", shape=str([1] * 17)), "input 'x' has rank 17"),
    ],
    ids=["string", "sequence", "int4", "rank"],
)
def test_an_unsupported_input_or_output_is_refused_by_name(device, source, message):
    with pytest.raises(zb.ModelError, match=message):
        zb.Session(source, device)


def test_descriptions_match_onnx_runtimes(device):
    graph = "(float[batch, 3, ?] x, int64 n, bool[] m) => (float[batch, 3, ?] y) { y = Neg(x) }"
    source = onnx.load_from_string(model(graph))
    source.producer_name, source.doc_string, source.model_version = "maker", "about", 7
    source.metadata_props.add(key="names", value="cat, dog")
    ours = zb.Session(source.SerializeToString(), device)
    theirs = onnxruntime.InferenceSession(source.SerializeToString(), providers=["CPUExecutionProvider"])
    assert ours.get_inputs() == [(spec.name, spec.shape, spec.type) for spec in theirs.get_inputs()]
    assert ours.get_outputs() == [(spec.name, spec.shape, spec.type) for spec in theirs.get_outputs()]
    assert ours.get_modelmeta() == tuple(getattr(theirs.get_modelmeta(), name) for name in zb.ModelMetadata._fields)


def test_options_reach_onnx_runtime(device, tmp_path):
    options = {
        "profile_file_prefix": tmp_path / "profile",
        "graph_optimization_level": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
        "intra_op_num_threads": 1,
        "session.disable_prepacking": True,
    }
    assert zb.Session(ADD_ONE, device, session_options=options)([1]) == [2]
    assert len(list(tmp_path.glob("profile*.json"))) == 1


@pytest.mark.gpu
def test_provider_options_reach_onnx_runtime():
    weights, x = values(256, 256), values(256, 256, seed=1)
    source = model("(float[256, 256] x) => (float[256, 256] y) { y = MatMul(x, w) }", w=weights)
    assert np.abs(zb.Session(source, provider_options={"use_tf32": False})(x) - x @ weights).max() < 1e-3
    for key in "enable_cuda_graph", "user_compute_stream", "device_id", "no_such_option":
        with pytest.raises(zb.InputError, match=key):
            zb.Session(source, provider_options={key: 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"providers": ["CUDAExecutionProvider"]}, "device="),
        ({"device": "gpu"}, "'cuda', 'cuda:N' or 'cpu', got 'gpu'"),
        ({"device": "cuda:-1"}, "got 'cuda:-1'"),
        ({"output_type": "pandas"}, "output_type"),
        ({"replay_memory": -1}, "replay_memory"),
        ({"session_options": {"execution_mode": 1}}, "'execution_mode' cannot be set"),
        ({"session_options": {"session.use_env_allocators": 0}}, "'session.use_env_allocators' cannot be set"),
        ({"session_options": {"ep.cuda.enable_cuda_graph": 1}}, "enable_cuda_graph' cannot be set"),
        ({"session_options": {"threads": 1}}, "intra_op_num_threads.*got 'threads'"),
        ({"session_options": {"intra_op_num_threads": "many"}}, "an integer"),
        ({"session_options": onnxruntime.SessionOptions()}, "expected a dict"),
        ({"provider_options": {"use_tf32": 0}}, "'use_tf32' is for a GPU"),
    ],
)
def test_a_bad_option_is_refused_by_name(options, message):
    with pytest.raises(zb.InputError, match=message):
        zb.Session(ADD_ONE, **{"device": "cpu", **options})


@pytest.mark.gpu
def test_a_gpu_that_is_not_there():
    with pytest.raises(zb.SetupError, match="no device cuda:63"):
        zb.Session(ADD_ONE, "cuda:63")
