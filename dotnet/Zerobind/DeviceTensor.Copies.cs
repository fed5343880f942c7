using Zerobind.Native;

namespace Zerobind;

/// <summary>Works on the elements of a tensor on the host.</summary>
public delegate void SpanUse<T>(Span<T> elements);

public sealed partial class DeviceTensor
{
    /// <summary>Copies between any layouts, and between a GPU and the host. A copy to the host waits.</summary>
    public void CopyFrom(DeviceTensor source, nint? stream = null)
    {
        ArgumentNullException.ThrowIfNull(source);
        Api.zb_tensor_copy(Handle, source.Handle, stream ?? source.Stream ?? Stream ?? 0).Check();
    }

    /// <summary>Takes exactly <see cref="Length"/> values of its own type. They have been read on return.</summary>
    public unsafe void CopyFrom<T>(ReadOnlySpan<T> values, nint? stream = null) where T : unmanaged
    {
        fixed (T* first = values)
        {
            using var source = OnHost(first, values.Length, shape);
            CopyFrom(source, stream);
        }
    }

    /// <summary>The reverse of <see cref="CopyFrom(DeviceTensor, nint?)"/>.</summary>
    public void CopyTo(DeviceTensor target, nint? stream = null)
    {
        ArgumentNullException.ThrowIfNull(target);
        target.CopyFrom(this, stream);
    }

    /// <summary>Waits for the values, and writes them to the start of <paramref name="values"/>.</summary>
    public unsafe void CopyTo<T>(Span<T> values, nint? stream = null) where T : unmanaged
    {
        fixed (T* first = values)
        {
            using var target = OnHost(first, Math.Min(values.Length, Length), shape);
            CopyTo(target, stream);
        }
    }

    /// <summary>A dense copy on that device.</summary>
    public DeviceTensor To(Device device)
    {
        var copy = Empty(ElementType, shape, device);
        try
        {
            copy.CopyFrom(this);
            return copy;
        }
        catch
        {
            copy.Dispose();
            throw;
        }
    }

    /// <summary>Waits for the values, and returns them in row-major order.</summary>
    public T[] ToArray<T>() where T : unmanaged
    {
        CheckFitsSpan<T>();
        var values = GC.AllocateUninitializedArray<T>((int)Length);
        CopyTo<T>(values);
        return values;
    }

    /// <summary>The values as of this call. The tensor may be reused or disposed at once.</summary>
    public Task<T[]> ToArrayAsync<T>() where T : unmanaged
    {
        CheckFitsSpan<T>();
        var snapshot = To(Device);
        return Task.Run(() =>
        {
            using (snapshot)
            {
                return snapshot.ToArray<T>();
            }
        });
    }

    /// <summary>Gives <paramref name="use"/> the memory of a dense tensor on the host, such as a pinned one.</summary>
    public unsafe void WithSpan<T>(SpanUse<T> use) where T : unmanaged
    {
        CheckFitsSpan<T>();
        if (Device.IsGpu || !IsDense() || Api.zb_tensor_is_read_only(Handle) != 0)
        {
            throw new InputException($"only dense, writable host memory is a span. Copy {this} with CopyTo or ToArray.");
        }
        using var scope = Scope.Open();
        scope.Keep(Handle);
        // It checks the address.
        Api.zb_tensor_begin_use(Handle, 0).Check();
        use(new Span<T>((T*)pointer, (int)Length));
    }

    private static unsafe DeviceTensor OnHost<T>(T* first, long count, ReadOnlySpan<long> shape) where T : unmanaged =>
        count == Product(shape)
            ? FromPointer((nint)first, ElementTypes.Of<T>(), shape, device: Device.Cpu)
            : throw new InputException($"expected {Product(shape)} elements, got {count}");

    private bool IsDense()
    {
        for (var axis = 0; axis < shape.Length; axis++)
        {
            if (shape[axis] > 1 && strides[axis] != Product(Shape[(axis + 1)..]))
            {
                return Length == 0;
            }
        }
        return true;
    }

    private void CheckFitsSpan<T>() where T : unmanaged
    {
        if (ElementTypes.Of<T>() != ElementType)
        {
            throw new InputException($"the tensor holds {ElementType}, not {ElementTypes.Of<T>()}");
        }
        if (Length > Array.MaxLength)
        {
            throw new InputException($"{this} has more elements than a .NET array holds");
        }
    }
}
