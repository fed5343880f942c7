"""Every format and layout of a frame gives the same picture, and a wrong description is an error."""

import ctypes.util
import gc
import weakref

import cv2
import numpy as np
import pytest
import torch
from graphs import ADD_ONE, warm_up
from numpy.testing import assert_array_equal
from pictures import MATRICES, assert_within, noise, yuv_to_rgb

import zerobind as zb
from benchmarks.trace import trace


def pixels(frame, device, **options):
    """The frame as it is, in HWC levels."""
    options = {"dtype": "uint8", "layout": "nhwc", "output_type": "numpy"} | options
    return zb.Preprocess(frame.width, frame.height, device=device, **options)(frame)[0]


@pytest.mark.parametrize("name", ["rgb", "bgr", "rgba", "bgra", "argb", "abgr"])
def test_rgb_formats_in_any_layout(xp, name):
    stored = noise(9, 11, len(name))
    expected = stored[..., [name.index(letter) for letter in "rgb"]]
    hwc, chw = xp.array(stored), xp.array(np.ascontiguousarray(stored.transpose(2, 0, 1)))
    frames = [zb.Frame(array, name) for array in (hwc, chw, xp.permute(hwc, (2, 0, 1)), xp.permute(chw, (1, 2, 0)))]
    if name[0] != "a":
        frames += [zb.Frame(array, f"{name}_planar") for array in (chw, hwc, tuple(chw))]
    for frame in frames:
        assert_array_equal(pixels(frame, xp.device), expected)
    assert_array_equal(pixels(zb.Frame(hwc[1::2, 3:], name), xp.device), expected[1::2, 3:])


def test_flipped_and_grey_frames(device):
    image = noise(6, 7, 3)
    assert_array_equal(pixels(zb.Frame(image[::-1, ::-1, ::-1], "bgr"), device), image[::-1, ::-1])
    for grey in image[..., 0], image[..., :1], image[None, ..., 0]:
        assert_array_equal(pixels(zb.Frame(grey, "grey"), device), image[..., [0, 0, 0]])


@pytest.mark.parametrize("name", ["nv12", "nv21", "i420", "yv12"])
def test_yuv_in_one_array_matches_opencv(xp, name):
    wide = noise(54, 80)
    for stored, array in (wide, xp.array(wide)), (wide[:, 3:53], xp.array(wide)[:, 3:53]):
        expected = cv2.cvtColor(np.ascontiguousarray(stored), getattr(cv2, f"COLOR_YUV2RGB_{name.upper()}"))
        assert_within(1, pixels(zb.Frame(array, name, "bt601"), xp.device), expected)


@pytest.mark.parametrize("color_space", MATRICES)
@pytest.mark.parametrize("full_range", [False, True])
def test_colour_spaces_at_an_odd_size(xp, color_space, full_range):
    y, uv = noise(31, 45), noise(16, 23, 2, seed=1)
    expected = yuv_to_rgb(y, uv[..., 0], uv[..., 1], color_space, full_range)
    luma, chroma = xp.array(y), xp.array(uv)
    for name, planes in [
        ("nv12", (luma, chroma)),
        ("nv12", (luma, chroma.reshape(16, 46))),
        ("i420", (luma, chroma[..., 0], chroma[..., 1])),
    ]:
        frame = zb.Frame(planes, name, color_space, full_range)
        assert_within(0.501, pixels(frame, xp.device), expected)
        assert_within(0.501, pixels(frame.crop(2, 4, 30, 20).crop(1, 1, 7, 8), xp.device), expected[5:13, 3:10])

    y, uv = noise(31, 45, dtype=np.uint16), noise(16, 23, 2, seed=1, dtype=np.uint16)
    frame = zb.Frame((xp.array(y), xp.array(uv)), "p010", color_space, full_range)
    expected = yuv_to_rgb(y >> 6, uv[..., 0] >> 6, uv[..., 1] >> 6, color_space, full_range, bits=10)
    assert_within(1e-3, pixels(frame, xp.device, dtype="float32", scale=1), expected)


def test_a_pitched_pointer_with_poisoned_padding(device):
    image, surface = noise(1080, 1918, 4), torch.full((1080, 7680), 255, dtype=torch.uint8, device=device)
    surface[:, : 1918 * 4] = torch.from_numpy(image).flatten(1)
    frame = zb.Frame.from_pointer(surface.data_ptr(), width=1918, height=1080, pitch=7680, format="rgba", device=device)
    prepare = zb.Preprocess(320, 320, device=device, output_type="torch")
    for part, dense in (frame, image), (frame.crop(1001, 3, 917, 500), image[3:503, 1001:].copy()):
        assert torch.equal(prepare(part), prepare(zb.Frame(dense, "rgba")))


@pytest.mark.gpu
def test_a_profiler_sees_one_launch_and_no_copy():
    surface, prepare = torch.zeros(1080, 7680, dtype=torch.uint8, device="cuda"), zb.Preprocess(320, 320)
    frame = zb.Frame.from_pointer(surface.data_ptr(), width=1918, height=1080, pitch=7680, format="rgba")
    prepare(frames := [frame, frame.crop(1001, 3, 917, 500)] * 8)
    seen = trace(lambda: prepare(frames))
    assert (seen["kernels"], seen["host_copies"], seen["host_waits"]) == (1, 0, 0)


def test_planes_with_addresses_and_pitches_of_their_own(device):
    y, u, v = noise(5, 7), noise(3, 4, seed=1), noise(3, 4, seed=2)
    expected, size = yuv_to_rgb(y, u, v, "bt709", False), {"width": 7, "height": 5, "color_space": "bt709"}
    memory = torch.zeros(400, dtype=torch.uint8, device=device)

    def put(plane, offset, pitch):
        memory[offset:].as_strided(plane.shape, (pitch, 1)).copy_(torch.from_numpy(plane))
        return memory.data_ptr() + offset, pitch

    planes = [put(y, 101, 13), put(u, 51, 9), put(v, 1, 5)]
    assert_within(0.501, pixels(zb.Frame.from_planes(planes, format="i420", device=device, **size), device), expected)
    # From one pointer, chroma follows an even number of rows.
    (address, pitch), _, _ = put(y, 200, 16), put(u, 296, 8), put(v, 320, 8)
    frame = zb.Frame.from_pointer(address, pitch=pitch, format="i420", device=device, **size)
    assert_within(0.501, pixels(frame, device), expected)


def test_a_frame_is_read_afresh_and_keeps_its_owner(device):
    surface = torch.zeros(4, 4, dtype=torch.uint8, device=device)
    frame = zb.Frame.from_pointer(surface.data_ptr(), 4, 4, 4, "grey", device=device, owner=surface).crop(1, 1, 2, 2)
    alive = weakref.ref(surface)
    del surface
    gc.collect()
    for level in 3, 9:
        alive().fill_(level)
        assert (pixels(frame, device) == level).all()
    frame.wait_until_read()
    del frame
    assert alive() is None


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: zb.Frame(noise(6, 4), "nv12"), "needs a color_space"),
        (lambda: zb.Frame(noise(6, 4), "nv12", "srgb"), "bt601, bt709, bt2020, got 'srgb'"),
        (lambda: zb.Frame(noise(6, 4, 3), "rgb", "bt709"), "color_space is for YUV"),
        (lambda: zb.Frame(noise(6, 4), "yuyv"), "expected one of nv12"),
        (lambda: zb.Frame(noise(7, 4), "nv12", "bt709"), "even height and width"),
        (lambda: zb.Frame(noise(6, 4), "p010", "bt709"), "expected uint16, got uint8"),
        (lambda: zb.Frame(noise(6, 4, 4), "rgb"), r"\[height, width, 3\] or \[3, height, width\], got \[6, 4, 4\]"),
        (lambda: zb.Frame(np.zeros((6, 4, 3)), "rgb"), "expected uint8, got float64"),
        (lambda: zb.Frame((noise(6, 4), noise(2, 4)), "nv12", "bt709"), r"plane 1 to have shape \[3, 2, 2\]"),
        (lambda: zb.Frame((noise(6, 4), noise(3, 2)), "i420", "bt709"), r"has 3 plane\(s\), got 2"),
        (lambda: zb.Frame(noise(0, 4), "grey"), "1 to 32768, got 4 x 0"),
        (lambda: zb.Frame(noise(1, 32769), "grey"), "1 to 32768"),
        (lambda: zb.Frame("photo.png", "rgb"), "expected an array"),
        (lambda: zb.Frame(noise(6, 4), "grey").crop(2, 0, 3, 1), "outside the frame of 4 x 6"),
        (lambda: zb.Frame.from_pointer(4096, 10, 10, 39, "rgba", device="cpu"), "pitch of at least 40 bytes"),
        (lambda: zb.Frame.from_pointer(0, 10, 10, 40, "rgba", device="cpu"), "address is null"),
    ],
)
def test_a_bad_description_is_refused(make, words):
    with pytest.raises(zb.InputError, match=words):
        make()


@pytest.mark.gpu
def test_an_address_that_is_not_what_it_is_called_is_refused():
    host, surface = noise(64, 64), torch.zeros(64, 64, dtype=torch.uint8, device="cuda")
    with pytest.raises(zb.InputError, match="labelled cuda:0, but its memory is on cpu"):
        zb.Frame.from_pointer(host.ctypes.data, 64, 64, 64, "grey")
    with pytest.raises(zb.InputError, match=r"plane 1: .* runs past the end of its allocation"):
        zb.Frame.from_planes([(surface.data_ptr(), 64), (surface.data_ptr(), 1 << 30)], 64, 64, "nv12", "bt709")
    with pytest.raises(zb.InputError, match="expected an array on cpu"):
        zb.Preprocess(8, 8, device="cpu")(zb.Frame(surface, "grey"))


def test_two_surfaces_serve_a_hundred_frames(gpu_xp):
    decoder, consumer, surfaces = gpu_xp.new_stream(), gpu_xp.new_stream(), [gpu_xp.array(noise(64, 64)) for _ in "ab"]
    prepare, session = zb.Preprocess(32, 32, scale=1), zb.Session(ADD_ONE)
    # No stream is named, so only the signal keeps the decoder from overwriting a surface.
    frames = [zb.Frame.from_pointer(zb.asarray(surface).address, 64, 64, 64, "grey") for surface in surfaces]
    results = []
    for number in range(100):
        frames[number % 2].wait_until_read()
        with gpu_xp.on(decoder):
            gpu_xp.fill(surfaces[number % 2], number)
        decoder.synchronize()
        with gpu_xp.on(consumer):
            gpu_xp.delay(1)
        results.append(session(prepare(frames[number % 2], stream=consumer), stream=consumer))
    assert [np.unique(result.numpy()).item() for result in results] == list(range(1, 101))


@pytest.mark.parametrize("on_default", [True, False])
def test_a_frame_is_read_before_the_model_has_run(gpu_xp, on_default):
    prepare, frame = zb.Preprocess(32, 32), zb.Frame(gpu_xp.array(noise(64, 64)), "grey")
    session = warm_up(zb.Session(ADD_ONE), prepare(frame))
    with gpu_xp.on(gpu_xp.default_stream() if on_default else gpu_xp.new_stream()):
        warm_up(session, prepare(frame))
        gpu_xp.delay(100)
        x = prepare(frame)
        gpu_xp.delay(500)
        session(x)
        assert not frame.is_read
        frame.wait_until_read()
        assert frame.is_read
        assert gpu_xp.is_busy()


def test_a_frame_waits_for_the_stream_that_fills_it(gpu_xp):
    decoder, surface, prepare = gpu_xp.new_stream(), gpu_xp.array(noise(8, 8)), zb.Preprocess(8, 8, dtype="uint8")
    frame = zb.Frame.from_pointer(zb.asarray(surface).address, 8, 8, 8, "grey", stream=decoder)
    for level in range(5):
        with gpu_xp.on(decoder):
            gpu_xp.delay(5)
            gpu_xp.fill(surface, level)
        assert (prepare(frame, stream=0).numpy() == level).all()


@pytest.mark.gpu
def test_frames_from_nvidias_decoder(tmp_path):
    if not ctypes.util.find_library("nvcuvid"):
        pytest.skip("needs the driver's video decoder, libnvcuvid")
    codec, path = pytest.importorskip("PyNvVideoCodec"), str(tmp_path / "video.mp4")
    colors = [(20 * number, 200 - 15 * number, 90) for number in range(10)]
    writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"mp4v"), 25, (320, 240))
    for color in colors:
        writer.write(np.full((240, 320, 3), color[::-1], np.uint8))
    writer.release()
    demuxer, prepare = codec.CreateDemuxer(path), zb.Preprocess(32, 24, dtype="uint8", layout="nhwc")
    decoder, results = codec.CreateDecoder(gpuid=0, codec=demuxer.GetNvCodecId(), usedevicememory=True), []
    for packet in demuxer:
        for decoded in decoder.Decode(packet):
            results.append(prepare(frame := zb.Frame(decoded, "nv12", "bt601")))
            frame.wait_until_read()
    assert_within(5, np.array([result.numpy()[0, 12, 16] for result in results]), np.array(colors))
