using Zerobind.Native;

namespace Zerobind;

/// <summary>One line of the report on this machine.</summary>
/// <param name="Topic">What was examined.</param>
/// <param name="Text">What was found.</param>
/// <param name="Fix">What to do, or null if nothing is wrong.</param>
public sealed record Finding(string Topic, string Text, string? Fix);

/// <summary>The native library, and what it needs.</summary>
public static unsafe class Library
{
    /// <summary>Its version.</summary>
    public static string Version => Interop.Text(Api.zb_version());

    /// <summary>Adds a folder in which to look for ONNX Runtime and CUDA. Call it before the first session.</summary>
    public static void AddDirectory(string folder) => Api.zb_add_library_directory(folder).Check();

    /// <summary>Examines the driver, the GPUs, ONNX Runtime and CUDA's libraries.</summary>
    public static IReadOnlyList<Finding> Diagnose()
    {
        Api.zb_diagnose(out var first, out var count).Check();
        return Array.ConvertAll(
            new Items<Native.Finding>(first, count).Span.ToArray(),
            found => new Finding(Interop.Text(found.Topic), Interop.Text(found.Text), found.Fix == 0 ? null : Interop.Text(found.Fix)));
    }
}
