using Zerobind.Native;

namespace Zerobind;

/// <summary>
/// A tensor's memory, lent to another library such as ILGPU, ManagedCuda or TorchSharp. Work on <see cref="Stream"/>
/// comes after the tensor's earlier uses. Once the loan is disposed, later uses and the memory's release wait for it.
/// </summary>
public sealed class TensorLoan : IDisposable
{
    private DeviceTensor? view;

    internal TensorLoan(DeviceTensor view, nint stream)
    {
        try
        {
            Api.zb_tensor_begin_use(view.Handle, stream).Check();
        }
        catch
        {
            view.Dispose();
            throw;
        }
        (this.view, Stream) = (view, stream);
    }

    /// <summary>The first element's address.</summary>
    public nint Pointer => view?.Pointer ?? throw new ObjectDisposedException(nameof(TensorLoan));

    /// <summary>The stream to work on.</summary>
    public nint Stream { get; }

    /// <summary>Ends the loan. The work need only have been queued.</summary>
    public void Dispose()
    {
        using var held = Interlocked.Exchange(ref view, null);
        if (held is not null)
        {
            Api.zb_tensor_end_use(held.Handle, Stream).Check();
        }
    }
}
