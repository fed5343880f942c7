using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Zerobind.Native;

/// <summary>
/// What the arguments of one native call need until it returns: handles that must stay open, and native memory.
/// Each thread reuses one, so that a call allocates nothing.
/// </summary>
internal sealed unsafe class Scope : IDisposable
{
    [ThreadStatic]
    private static Scope? spare;

    private readonly List<Handle> handles = [];
    private readonly List<nint> blocks = [];
    // Enough for most calls, which then need no native allocation.
    private readonly long[] pinned = GC.AllocateArray<long>(512, pinned: true);
    private int pinnedInUse;

    public static Scope Open()
    {
        var scope = spare ?? new Scope();
        spare = null;
        return scope;
    }

    public nint Keep(Handle handle)
    {
        handles.EnsureCapacity(handles.Count + 1);
        var added = false;
        handle.DangerousAddRef(ref added);
        handles.Add(handle);
        return handle.DangerousGetHandle();
    }

    public nint Text(string? text)
    {
        blocks.Add(Marshal.StringToCoTaskMemUTF8(Checked(text)));
        return blocks[^1];
    }

    public Span<T> Zeros<T>(int count) where T : unmanaged
    {
        var items = new Span<T>(Take<T>(count), count);
        items.Clear();
        return items;
    }

    public Items<T> Copy<T>(IEnumerable<T>? items) where T : unmanaged
    {
        var all = items?.ToArray() ?? [];
        var first = Take<T>(all.Length);
        all.CopyTo(new Span<T>(first, all.Length));
        return new(first, all.Length);
    }

    public Items<Pair> Pairs(IEnumerable<KeyValuePair<string, string>>? pairs) =>
        Copy(pairs?.Select(pair => new Pair(Text(pair.Key), Text(pair.Value))));

    public void Dispose()
    {
        foreach (var handle in handles)
        {
            handle.DangerousRelease();
        }
        foreach (var block in blocks)
        {
            Marshal.FreeCoTaskMem(block);
        }
        handles.Clear();
        blocks.Clear();
        pinnedInUse = 0;
        spare = this;
    }

    private T* Take<T>(int count) where T : unmanaged
    {
        var bytes = checked(count * sizeof(T));
        var words = (bytes / sizeof(long)) + 1;
        if (words > pinned.Length - pinnedInUse)
        {
            blocks.Add(Marshal.AllocCoTaskMem(bytes));
            return (T*)blocks[^1];
        }
        pinnedInUse += words;
        return (T*)Unsafe.AsPointer(ref pinned[pinnedInUse - words]);
    }

    // C would stop reading there, and take it for another name.
    private static string? Checked(string? text) =>
        text?.Contains('\0') == true ? throw new InputException("a name or path holds a null character") : text;
}
