"""Preprocessing matches the libraries that models were trained with."""

import cv2
import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pictures import assert_within, letterbox, noise, opencv, pillow
from PIL import Image
from torchvision import transforms

import zerobind as zb

SIZES = [
    (1920, 1080, 640, 640),
    (1280, 720, 640, 384),
    (333, 501, 224, 224),
    (40, 30, 257, 131),
    (1, 1, 5, 3),
    (32768, 3, 1001, 2),
]


def levels(width, height, device, **options):
    return zb.Preprocess(width, height, device=device, dtype="uint8", layout="nhwc", **options)


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize(("resize", "antialias"), [(opencv, False), (pillow, True)])
def test_resizing_matches_opencv_and_pillow(device, size, resize, antialias):
    image = noise(size[1], size[0], 3)
    sources = [(zb.Frame(image, "rgb"), image)]
    if size[0] % 2 == size[1] % 2 == 0:
        nv12 = noise(size[1] * 3 // 2, size[0])
        sources.append((zb.Frame(nv12, "nv12", "bt601"), cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12)))
    for frame, rgb in sources:
        assert_within(
            1, levels(*size[2:], device, fit="stretch", antialias=antialias)(frame)[0], resize(rgb, *size[2:])
        )
        by_default = zb.Preprocess(*size[2:], device=device, antialias=antialias)(frame)
        assert_within(1.001, by_default[0].transpose(1, 2, 0) * 255, letterbox(rgb, *size[2:], resize))


@settings(max_examples=300, deadline=None)
@given(*[st.integers(1, 48)] * 4)
def test_letterbox_geometry(width, height, target_width, target_height):
    image = np.zeros((height, width, 3), np.uint8)
    result = levels(target_width, target_height, "cpu")(zb.Frame(image, "rgb"))
    assert_array_equal(result[0], letterbox(image, target_width, target_height))


@pytest.mark.parametrize("shape", [(375, 500), (501, 333), (64, 65), (64, 67), (20, 20)])
def test_cover_matches_torchvision(device, shape):
    image = noise(*shape, 3)
    expected = transforms.CenterCrop(64)(transforms.Resize(64)(Image.fromarray(image)))
    assert_within(
        1, levels(64, 64, device, fit="cover", antialias=True)(zb.Frame(image, "rgb"))[0], np.asarray(expected)
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_order_scale_mean_and_deviation(device, dtype):
    image, mean, std = noise(4, 8, 3), [0.4, 0.5, 0.6], [0.2, 0.3, 0.4]
    prepare = zb.Preprocess(
        8, 6, device=device, dtype=dtype, channels="bgr", scale=0.01, mean=mean, std=std, fill=(1, 2, 3)
    )
    expected = np.full((6, 8, 3), [1, 2, 3])
    expected[1:5] = image[..., ::-1]
    result = prepare(zb.Frame(image, "rgb"))
    assert result.dtype == dtype
    wanted = ((expected * 0.01 - mean) / std).transpose(2, 0, 1)
    assert_allclose(result[0].astype(np.float64), wanted, rtol=float(ml_dtypes.finfo(dtype).eps) / 2, atol=2e-6)


def test_grey_and_clamped_results(device):
    image = noise(9, 9, 3)
    frame = zb.Frame(image, "rgb")
    assert_within(1, levels(9, 9, device, channels="grey")(frame)[0, ..., 0], cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    assert_array_equal(levels(9, 9, device, scale=2, mean=100)(frame)[0], (image * 2.0 - 100).clip(0, 255))


@pytest.mark.parametrize("count", [0, 3, 40])
def test_a_batch_may_mix_sizes_and_formats(xp, count):
    prepare = levels(24, 20, xp.device, output_type=None if count else "numpy")
    kinds = [lambda i: (noise(7 + i, 50 - i, 4), "bgra"), lambda i: (noise(6 + 3 * i, 8), "nv12", "bt709")]
    frames = [zb.Frame(xp.array(array), *rest) for array, *rest in (kinds[i % 2](i) for i in range(count))]
    batch = prepare(frames)
    assert tuple(batch.shape) == (count, 20, 24, 3)
    for i, frame in enumerate(frames):
        assert_array_equal(xp.host(batch[i]), xp.host(prepare(frame)[0]))


BOXES = np.array([[0, 0, 90, 60], [11, 7, 42, 58], [89, 59, 90, 60], [3, 20, 80, 31]])


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.float32, np.float16])
def test_regions_are_crops(xp, dtype):
    prepare, frame = levels(32, 32, xp.device), zb.Frame(xp.array(noise(99, 100)), "nv12", "bt709").crop(3, 5, 90, 60)
    expected = xp.host(prepare([frame.crop(x, y, right - x, bottom - y) for x, y, right, bottom in BOXES]))
    detections = np.pad(BOXES + 0.3, [(0, 0), (0, 2)]).astype(dtype)
    for regions in xp.array(detections)[:, :4], detections[:, :4], BOXES.tolist():
        assert_array_equal(xp.host(prepare(frame, regions=regions)), expected)
    assert len(prepare(frame, [])) == 0


def test_regions_on_the_gpu_are_clamped(gpu_xp):
    prepare, frame = levels(16, 16, "cuda"), zb.Frame(gpu_xp.array(noise(60, 90, 3)), "rgb")
    boxes = [[-50, 10, 1e30, np.inf], [np.nan, 0, 9, 9], [30, 30, 10, 40], [200, 0, 300, 9], [np.nan] * 4]
    result = gpu_xp.host(prepare(frame, gpu_xp.array(np.float32(boxes))))
    assert_array_equal(result[:2], gpu_xp.host(prepare(frame, [[0, 10, 90, 60], [0, 0, 9, 9]])))
    assert (result[2:] == 114).all()


def test_out(xp):
    image = noise(8, 8, 3)
    prepare, frame = levels(8, 8, xp.device), zb.Frame(xp.array(image), "bgr")
    roomy, flat, on_host = xp.array(noise(2, 9, 16, 4)), xp.array(noise(500)), noise(1, 8, 8, 3)
    prepare(frame, out=roomy[1:, 1:, ::2, 1:])
    expected = noise(2, 9, 16, 4)
    expected[1:, 1:, ::2, 1:] = image[..., ::-1]
    assert_array_equal(xp.host(roomy), expected)
    assert_array_equal(xp.host(prepare(frame, out=flat))[0], image[..., ::-1])
    assert_array_equal(prepare(frame, out=on_host)[0], image[..., ::-1])
    # Over its own frame, turned on its side.
    array = xp.array(image)
    prepare(zb.Frame(xp.permute(array, (1, 0, 2)), "rgb"), out=array[None])
    assert_array_equal(xp.host(array), image.transpose(1, 0, 2))


@pytest.mark.parametrize("fit", ["letterbox", "stretch", "cover"])
def test_to_source_finds_a_box_again(xp, fit):
    image = np.zeros((300, 500), np.uint8)
    image[90:210, 150:330] = 255
    prepare, frame = levels(200, 160, xp.device, fit=fit), zb.Frame(xp.array(image), "grey")
    regions = [[100, 50, 400, 250], [120, 70, 350, 290]]

    def boxes_in(batch):
        found = [np.nonzero(picture[..., 0] > 127) for picture in xp.host(batch)]
        return xp.array(np.float32([[x.min(), y.min(), x.max() + 1, y.max() + 1] for y, x in found]))

    def assert_found(mapped, *boxes):
        assert_allclose(xp.host(mapped).reshape(-1, 4), boxes, atol=1.3)

    box, crop = [150, 90, 330, 210], frame.crop(100, 50, 300, 200)
    assert_found(prepare.to_source(boxes_in(prepare(frame)), frame), box)
    assert_found(prepare.to_source(boxes_in(prepare(frame)).reshape(2, 2), frame), box)
    assert_found(prepare.to_source(boxes_in(prepare(frame, regions)), frame, regions=regions), box, box)
    assert_found(prepare.to_source(boxes_in(prepare([frame, crop])), [frame, crop]), box, [50, 40, 230, 160])


def test_to_source_is_exact_and_clips_to_the_frame(device):
    prepare, frame = zb.Preprocess(640, 640, device=device), zb.Frame(noise(1080, 1920), "grey")
    assert prepare.to_source(np.array([[10.5, 140, 700, 100]]), frame).tolist() == [[31.5, 0, 1920, 0]]
    assert prepare.to_source(torch.zeros(0, 4), frame).shape == (0, 4)


GREY = zb.Frame(noise(6, 4), "grey")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda prepare: prepare(noise(6, 4)), "expected a Frame or a list of them, got ndarray"),
        (lambda prepare: prepare(), "expected a Frame"),
        (lambda prepare: prepare([GREY] * 4097), "past the limit of 4096"),
        (lambda prepare: prepare(GREY, [[0, 0, 4, 6], [0, 0, 5, 6]]), r"box 1, \[0, 0, 5, 6\].* frame of 4 x 6"),
        (lambda prepare: prepare(GREY, [[2, 2, 2, 4]]), "is empty"),
        (lambda prepare: prepare(GREY, [[np.nan, 2, 2, 4]]), "outside the frame"),
        (lambda prepare: prepare(GREY, [0, 0, 4, 6]), r"expected shape \[batch, 4\]"),
        (lambda prepare: prepare(GREY, np.ones((1, 4), bool)), "expected real numbers"),
        (lambda prepare: prepare([GREY] * 2, [[0, 0, 4, 6]]), "regions need one frame"),
        (lambda prepare: prepare(GREY, out=np.zeros((1, 3, 8, 8))), "expected float32, got float64"),
        (lambda prepare: prepare(GREY, out=np.zeros((3, 8, 8), np.float32)), "expected a buffer of shape"),
        (lambda prepare: prepare.to_source([[1, 2, 3]], GREY), "expected points"),
        (lambda prepare: prepare.to_source([[1, 2]], [GREY] * 2), "a first axis of 2"),
    ],
)
def test_a_bad_call_is_refused(device, mistake, words):
    with pytest.raises(zb.InputError, match=words):
        mistake(zb.Preprocess(8, 8, device=device))


@pytest.mark.parametrize(
    "options",
    [
        {"width": 0},
        {"width": 1.5},
        {"fit": "pad"},
        {"dtype": "int32"},
        {"layout": "chw"},
        {"channels": "yuv"},
        {"mean": [1, 2]},
        {"std": 0},
        {"fill": "grey"},
    ],
    ids=str,
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(zb.InputError, match=next(iter(options))):
        zb.Preprocess(**{"width": 8, "height": 8, "device": "cpu"} | options)
