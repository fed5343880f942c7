using Zerobind.Native;

namespace Zerobind;

/// <summary>
/// An array on the CPU or a GPU. The collector does not see its memory, so dispose of it. Strides count elements,
/// and a stream is a <c>cudaStream_t</c>.
/// </summary>
public sealed unsafe partial class DeviceTensor : IDisposable
{
    private readonly long[] shape;
    private readonly long[] strides;
    private readonly nint pointer;
    private readonly bool isForeign;

    internal DeviceTensor(nint taken, nint? stream = null, bool isForeign = false)
    {
        Handle = new(taken, &Api.zb_tensor_release);
        var array = Api.zb_tensor_array(taken);
        shape = new Span<long>(array->Shape, array->Rank).ToArray();
        strides = new Span<long>(array->Strides, array->Rank).ToArray();
        (pointer, ElementType, Device, Stream) = (array->Data, array->Type, Device.From(array->Device), stream);
        this.isForeign = isForeign;
        GC.KeepAlive(Handle);
    }

    /// <summary>The size of each axis.</summary>
    public ReadOnlySpan<long> Shape => shape;

    /// <summary>The step along each axis.</summary>
    public ReadOnlySpan<long> Strides => strides;

    /// <summary>The number of elements.</summary>
    public long Length => Product(shape);

    /// <summary>The type of the elements.</summary>
    public ElementType ElementType { get; }

    /// <summary>Where the memory is.</summary>
    public Device Device { get; }

    /// <summary>The stream that was named for foreign memory.</summary>
    public nint? Stream { get; }

    /// <summary>The first element's address. To work on it with another library, see <see cref="Lend"/>.</summary>
    public nint Pointer
    {
        get
        {
            ObjectDisposedException.ThrowIf(Handle.IsClosed, this);
            return pointer;
        }
    }

    /// <summary>Whether the GPU has finished all the work that zerobind has queued on it.</summary>
    public bool IsRead
    {
        get
        {
            Api.zb_tensor_is_read(Handle, out var isRead).Check();
            return isRead != 0;
        }
    }

    internal Handle Handle { get; }

    /// <summary>A dense tensor whose values are not set.</summary>
    public static DeviceTensor Empty(ElementType type, ReadOnlySpan<long> shape, Device device = default) =>
        Allocate(device.Native, type, shape);

    /// <summary>Host memory that is copied to and from a GPU at the bus's full rate.</summary>
    public static DeviceTensor Pinned(ElementType type, ReadOnlySpan<long> shape, Device gpu = default) =>
        Allocate(gpu.IsGpu ? gpu.Native with { Type = DLDevice.Pinned } : gpu.Native, type, shape);

    /// <summary>A copy of the values, in row-major order.</summary>
    public static DeviceTensor FromSpan<T>(ReadOnlySpan<T> values, ReadOnlySpan<long> shape, Device device = default)
        where T : unmanaged
    {
        fixed (T* first = values)
        {
            using var source = OnHost(first, values.Length, shape);
            return source.To(device);
        }
    }

    /// <summary>Wraps memory that zerobind never frees.</summary>
    /// <param name="pointer">The first element's address.</param>
    /// <param name="type">The type of the elements.</param>
    /// <param name="shape">The size of each axis.</param>
    /// <param name="strides">By default it is dense.</param>
    /// <param name="device">Where the memory is.</param>
    /// <param name="owner">Kept from the collector until the GPU has finished with the memory.</param>
    /// <param name="stream">Each use is ordered with this stream, which must outlive the tensor.</param>
    /// <param name="readOnly">Refuses it as an output.</param>
    public static DeviceTensor FromPointer(
        nint pointer, ElementType type, ReadOnlySpan<long> shape, ReadOnlySpan<long> strides = default,
        Device device = default, object? owner = null, nint? stream = null, bool readOnly = false)
    {
        if (!strides.IsEmpty && strides.Length != shape.Length)
        {
            throw new InputException($"strides: expected {shape.Length} of them, got {strides.Length}");
        }
        fixed (long* sizes = shape, steps = strides)
        {
            var array = new DLTensor { Data = pointer, Device = device.Native, Rank = shape.Length, Type = type, Shape = sizes, Strides = steps };
            var flags = (readOnly ? Memory.ReadOnly : 0) | (stream is null ? 0 : Memory.HasStream);
            var memory = new Memory { Size = sizeof(Memory), Array = &array, Owner = Interop.Own(owner), Flags = flags, Stream = stream ?? 0 };
            Api.zb_tensor_wrap(memory, out var tensor).Check();
            return new(tensor, stream, isForeign: true);
        }
    }

    /// <summary>The same memory, as another type of the same size.</summary>
    public DeviceTensor Reinterpret(ElementType type)
    {
        if (type.Bytes() != ElementType.Bytes())
        {
            throw new InputException($"{ElementType} and {type} differ in size");
        }
        using var scope = Scope.Open();
        var array = *Api.zb_tensor_array(scope.Keep(Handle)) with { Type = type };
        Api.zb_tensor_view(Handle, &array, out var view).Check();
        return new(view, Stream, isForeign);
    }

    /// <summary>For your own work on the memory, which goes on <paramref name="stream"/> until the loan is disposed.</summary>
    public TensorLoan Lend(nint stream = 0) => new(Reinterpret(ElementType), stream);

    /// <summary>Waits until <see cref="IsRead"/>.</summary>
    public void WaitUntilRead() => Api.zb_tensor_wait_until_read(Handle).Check();

    /// <summary>Its own memory goes once the GPU has finished with it. Over foreign memory, this waits until then.</summary>
    public void Dispose() => Handle.Dispose(isForeign ? &Api.zb_tensor_wait_until_read : null);

    /// <summary>Its type, shape and device.</summary>
    public override string ToString() => $"{ElementType}[{string.Join(", ", shape)}] on {Device}";

    private static long Product(ReadOnlySpan<long> sizes)
    {
        var product = 1L;
        foreach (var size in sizes)
        {
            product *= size;
        }
        return product;
    }

    private static DeviceTensor Allocate(DLDevice device, ElementType type, ReadOnlySpan<long> shape)
    {
        Api.zb_tensor_empty(device, type, shape, shape.Length, 0, out var tensor).Check();
        return new(tensor);
    }
}
