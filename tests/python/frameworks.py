"""One face on each array library, so that a test is written once."""

import functools
from dataclasses import dataclass

import numpy as np
import torch

CYCLES_PER_MILLISECOND = 2_000_000


@dataclass(frozen=True)
class Numpy:
    device: str

    def array(self, values):
        return np.array(values)

    def host(self, array):
        assert type(array) is np.ndarray
        return array

    def permute(self, array, axes):
        return array.transpose(axes)

    def broadcast(self, array, shape):
        return np.broadcast_to(array, shape)


class Torch(Numpy):
    def array(self, values):
        return torch.from_numpy(np.array(values)).to(self.device)

    def host(self, array):
        assert array.device.type == self.device
        return array.cpu().numpy()

    def permute(self, array, axes):
        return array.permute(axes)

    def broadcast(self, array, shape):
        return array.expand(shape)

    def new_stream(self):
        return torch.cuda.Stream()

    def default_stream(self):
        return torch.cuda.default_stream()

    def on(self, stream):
        return torch.cuda.stream(stream)

    def delay(self, milliseconds):
        """Keeps the current stream busy."""
        torch.cuda._sleep(int(milliseconds * CYCLES_PER_MILLISECOND))

    def fill(self, array, value):
        array.fill_(value)

    def is_busy(self):
        return not torch.cuda.current_stream().query()


@functools.cache
def _cupy_sleep():
    import cupy

    source = 'extern "C" __global__ void nap(long long n) { n += clock64(); while (clock64() < n) {} }'
    return cupy.RawKernel(source, "nap")


class Cupy(Numpy):
    @property
    def cupy(self):
        import cupy

        return cupy

    def array(self, values):
        return self.cupy.array(np.array(values))

    def host(self, array):
        assert type(array) is self.cupy.ndarray
        return array.get()

    def broadcast(self, array, shape):
        return self.cupy.broadcast_to(array, shape)

    def new_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def default_stream(self):
        return self.cupy.cuda.Stream.null

    def on(self, stream):
        return stream

    def delay(self, milliseconds):
        _cupy_sleep()((1,), (1,), (np.int64(milliseconds * CYCLES_PER_MILLISECOND),))

    def fill(self, array, value):
        array.fill(value)

    def is_busy(self):
        return not self.cupy.cuda.get_current_stream().done


def numba_cuda():
    from numba import cuda

    return cuda


@dataclass
class VersionedDlpack:
    """An array of a library that we know only by this protocol."""

    array: object

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class LegacyDlpack(VersionedDlpack):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class Interface:
    """An array of a library that we know only by the CUDA array interface."""

    def __init__(self, array, **changes):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__ | changes
