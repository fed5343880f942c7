using System.Runtime.InteropServices;

namespace Zerobind.Native;

/// <summary>Any of the library's objects. They count references to each other, so any order of release is safe.</summary>
internal sealed unsafe class Handle : SafeHandle
{
    private readonly delegate*<nint, void> release;

    public Handle(nint taken, delegate*<nint, void> release) : base(0, true)
    {
        this.release = release;
        SetHandle(taken);
    }

    public override bool IsInvalid => handle == 0;

    /// <summary>Calls <paramref name="wait"/> first, if there is one. A failure there is the GPU's, and shows in other calls.</summary>
    public void Dispose(delegate*<Handle, Status> wait)
    {
        try
        {
            if (wait != null && !IsClosed)
            {
                wait(this);
            }
        }
        catch (ObjectDisposedException)
        {
            // Another thread got there first.
        }
        Dispose();
    }

    protected override bool ReleaseHandle()
    {
        release(handle);
        return true;
    }
}
