using Zerobind.Native;

namespace Zerobind;

/// <summary>One plane of a frame.</summary>
/// <param name="Address">Of its first sample.</param>
/// <param name="Pitch">The bytes from one row to the next.</param>
public readonly record struct Plane(nint Address, long Pitch);

/// <summary>A picture in someone else's memory, which is read afresh on each use and never freed.</summary>
public sealed unsafe class Frame : IDisposable
{
    private Frame(nint taken, nint? stream)
    {
        var info = *Api.zb_frame_describe(taken);
        Handle = new(taken, &Api.zb_frame_release);
        (Width, Height, Stream) = ((int)info.Width, (int)info.Height, stream);
        (Format, Device) = (Interop.Parse<PixelFormat>(info.Format), Device.From(info.Device));
    }

    /// <summary>In pixels.</summary>
    public int Width { get; }

    /// <summary>In pixels.</summary>
    public int Height { get; }

    /// <summary>How its samples are laid out.</summary>
    public PixelFormat Format { get; }

    /// <summary>Where its memory is.</summary>
    public Device Device { get; }

    /// <summary>The stream that fills it, if one was named.</summary>
    public nint? Stream { get; }

    /// <summary>Whether the GPU has finished reading it, so that its memory may be reused.</summary>
    public bool IsRead
    {
        get
        {
            Api.zb_frame_is_read(Handle, out var isRead).Check();
            return isRead != 0;
        }
    }

    internal Handle Handle { get; }

    /// <summary>Over an address and a pitch for each plane.</summary>
    /// <param name="planes">With one given for several, the others follow it with no gap.</param>
    /// <param name="width">In pixels.</param>
    /// <param name="height">In pixels.</param>
    /// <param name="encoding">What the bytes mean.</param>
    /// <param name="device">Where they are.</param>
    /// <param name="owner">Kept from the collector until the GPU has read them.</param>
    /// <param name="stream">The stream that fills them, which must outlive the frame.</param>
    public static Frame FromPlanes(
        ReadOnlySpan<Plane> planes, int width, int height, PixelEncoding encoding, Device device = default,
        object? owner = null, nint? stream = null)
    {
        using var scope = Scope.Open();
        var surface = new Surface
        {
            Size = sizeof(Surface),
            Encoding = encoding.ToNative(scope),
            Width = width,
            Height = height,
            Device = device.Native,
            Planes = scope.Copy(planes.ToArray()),
            Owner = Interop.Own(owner),
            Flags = stream is null ? 0 : Memory.HasStream,
            Stream = stream ?? 0,
        };
        Api.zb_frame_from_planes(surface, out var frame).Check();
        return new(frame, stream);
    }

    /// <summary>As <see cref="FromPlanes"/>, with one plane.</summary>
    public static Frame FromPointer(
        nint address, int width, int height, long pitch, PixelEncoding encoding, Device device = default,
        object? owner = null, nint? stream = null) =>
        FromPlanes([new(address, pitch)], width, height, encoding, device, owner, stream);

    /// <summary>Over one tensor for the whole frame (HWC, CHW, or 3H/2 x W for YUV), or one for each plane.</summary>
    public static Frame FromTensors(PixelEncoding encoding, params DeviceTensor[] tensors)
    {
        using var scope = Scope.Open();
        var handles = Array.ConvertAll(tensors, tensor => scope.Keep(tensor.Handle));
        Api.zb_frame_from_tensors(encoding.ToNative(scope), handles, handles.Length, out var frame).Check();
        return new(frame, tensors[0].Stream);
    }

    /// <summary>A part of the same pixels.</summary>
    public Frame Crop(int x, int y, int width, int height)
    {
        Api.zb_frame_crop(Handle, x, y, width, height, out var crop).Check();
        return new(crop, Stream);
    }

    /// <summary>Waits until <see cref="IsRead"/>.</summary>
    public void WaitUntilRead() => Api.zb_frame_wait_until_read(Handle).Check();

    /// <summary>Waits until it has been read.</summary>
    public void Dispose() => Handle.Dispose(&Api.zb_frame_wait_until_read);
}
