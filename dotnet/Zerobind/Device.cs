using Zerobind.Native;

namespace Zerobind;

/// <summary>The CPU or one GPU. The default value is the first GPU.</summary>
public readonly record struct Device
{
    private readonly int gpu;

    private Device(int gpu) => this.gpu = gpu;

    /// <summary>The CPU, which has the same API.</summary>
    public static Device Cpu => new(-1);

    /// <summary>Whether it is a GPU.</summary>
    public bool IsGpu => gpu >= 0;

    internal DLDevice Native => IsGpu ? new(DLDevice.Cuda, gpu) : new(DLDevice.Cpu, 0);

    /// <summary>A GPU, by CUDA's number for it.</summary>
    public static Device Cuda(int index = 0)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(index);
        return new(index);
    }

    /// <summary>From "cpu", "cuda" or "cuda:N".</summary>
    public static Device Parse(string name)
    {
        Api.zb_device_from_name(name, out var device).Check();
        return From(device);
    }

    /// <summary>"cpu" or "cuda:N".</summary>
    public override string ToString() => IsGpu ? $"cuda:{gpu}" : "cpu";

    internal static Device From(DLDevice device) => device.Type == DLDevice.Cuda ? new(device.Id) : Cpu;
}
