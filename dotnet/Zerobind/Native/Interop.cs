using System.Runtime.InteropServices;

namespace Zerobind.Native;

internal enum Status
{
    Ok,
    Error,
    InputError,
    ModelError,
    SetupError,
    OutOfMemory,
}

internal static unsafe class Interop
{
    public static void Check(this Status status)
    {
        if (status == Status.Ok)
        {
            return;
        }
        var message = Text(Api.zb_last_error());
        throw status switch
        {
            Status.InputError => new InputException(message),
            Status.ModelError => new ModelException(message),
            Status.SetupError => new SetupException(message),
            Status.OutOfMemory => new DeviceMemoryException(message),
            _ => new ZerobindException(message),
        };
    }

    public static string Text(nint borrowed) => Marshal.PtrToStringUTF8(borrowed) ?? "";

    /// <summary>The library's name for a member of one of our enumerations.</summary>
    public static string NameOf(Enum member) => member.ToString().Replace("Planar", "_planar").ToLowerInvariant();

    public static T Parse<T>(nint name) where T : struct, Enum => Enum.Parse<T>(Text(name).Replace("_", ""), true);

    /// <summary>Keeps the object from being collected until the library has finished with its memory.</summary>
    public static Owner Own(object? owner) =>
        owner is null ? default : new() { Context = GCHandle.ToIntPtr(GCHandle.Alloc(owner)), Release = &Release };

    [UnmanagedCallersOnly]
    private static void Release(nint context) => GCHandle.FromIntPtr(context).Free();
}
