global using static Zerobind.Tests.Fixture;
using System.Runtime.CompilerServices;

namespace Zerobind.Tests;

internal sealed class SkipException(string reason) : Exception(reason);

internal static class Fixture
{
    // The first call finds the shapes, the third is recorded, and the rest are replayed.
    public const int Calls = 5;

    public static Device Here { get; set; }

    public static string PathOf(string model) => Path.Combine(AppContext.BaseDirectory, "models", $"{model}.onnx");

    public static Session Open(string model) => new(PathOf(model), Here);

    public static DeviceTensor Floats(ReadOnlySpan<float> values, ReadOnlySpan<long> shape = default) =>
        DeviceTensor.FromSpan(values, shape.IsEmpty ? [values.Length] : shape, Here);

    public static void NeedGpus(int count)
    {
        if (!Here.IsGpu || Library.Diagnose().Count(finding => finding.Topic.StartsWith("cuda:")) < count)
        {
            throw new SkipException($"needs {count} NVIDIA GPU(s)");
        }
    }

    public static void Collect()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
        GC.Collect();
    }

    public static void Check(bool holds, [CallerArgumentExpression(nameof(holds))] string claim = "")
    {
        if (!holds)
        {
            throw new InvalidOperationException($"not so: {claim}");
        }
    }

    public static void Equal<T>(IEnumerable<T> actual, params T[] expected) =>
        Check(actual.SequenceEqual(expected), $"[{string.Join(", ", actual)}] == [{string.Join(", ", expected)}]");

    public static void Holds(DeviceTensor tensor, params float[] expected) => Equal(tensor.ToArray<float>(), expected);

    public static void Throws<T>(Action action, string words = "") where T : Exception
    {
        try
        {
            action();
        }
        catch (T error)
        {
            Check(error.Message.Contains(words), $"'{error.Message}' has '{words}'");
            return;
        }
        Check(false, $"it throws {typeof(T).Name}");
    }
}
