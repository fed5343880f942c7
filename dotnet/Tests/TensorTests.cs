using System.Numerics;

namespace Zerobind.Tests;

internal static class TensorTests
{
    public static void EachTypeGoesThereAndBack()
    {
        static void Try<T>(ElementType type, params T[] values) where T : unmanaged
        {
            using var tensor = DeviceTensor.FromSpan<T>(values, [values.Length], Here);
            Check(tensor.ElementType == type && tensor.Device == Here);
            Equal(tensor.ToArray<T>(), values);
        }
        Try(ElementType.Float16, Half.Pi);
        Try(ElementType.Float64, Math.E);
        Try(ElementType.Bool, true, false);
        Try<sbyte>(ElementType.Int8, -1);
        Try<short>(ElementType.Int16, -2);
        Try(ElementType.Int32, -3);
        Try(ElementType.UInt64, ulong.MaxValue);
        Try(ElementType.Complex128, Complex.ImaginaryOne);
        Try<byte>(ElementType.UInt8);
        foreach (var type in Enum.GetValues<ElementType>())
        {
            Check(DeviceTensor.Empty(type, [], Here).ElementType == type);
        }
    }

    public static void AWrongTypeOrLengthThrows()
    {
        using var x = Floats([1, 2]);
        Throws<InputException>(() => x.ToArray<int>(), "Float32, not Int32");
        Throws<InputException>(() => x.ToArrayAsync<double>(), "Float32, not Float64");
        Throws<InputException>(() => x.CopyTo<int>(new int[2]), "float32[2] into int32[2]");
        Throws<InputException>(() => x.CopyTo<float>(new float[1]), "expected 2 elements, got 1");
        Throws<InputException>(() => x.CopyFrom<float>([1, 2, 3]), "expected 2 elements, got 3");
        Throws<InputException>(() => x.CopyFrom<Guid>(new Guid[2]), "not an element type");
        Throws<InputException>(() => x.Reinterpret(ElementType.Int8), "differ in size");
        Equal(x.Reinterpret(ElementType.UInt32).ToArray<uint>(), 0x3F80_0000u, 0x4000_0000u);
    }

    public static void ADevicePointerIsNeverASpan()
    {
        using var x = Floats([1, 2, 3, 4]);
        using var spaced = DeviceTensor.FromPointer(x.Pointer, ElementType.Float32, [2], [2], Here);
        Throws<InputException>(() => spaced.WithSpan<float>(_ => { }), "ToArray");
        Holds(spaced, 1, 3);
        NeedGpus(1);
        Throws<InputException>(() => x.WithSpan<float>(_ => { }), "on cuda:0");
        using var mislabelled = DeviceTensor.FromPointer(x.Pointer, ElementType.Float32, [2], device: Device.Cpu);
        Throws<InputException>(() => mislabelled.WithSpan<float>(_ => { }), "its memory is on cuda:0");
    }

    public static async Task ToArrayAsyncKeepsTheValuesOfItsCall()
    {
        var x = Floats([0]);
        var readings = new List<Task<float[]>>();
        for (var i = 0f; i < 50; i++)
        {
            x.CopyFrom([i]);
            readings.Add(x.ToArrayAsync<float>());
        }
        x.Dispose();
        Equal((await Task.WhenAll(readings)).Select(values => (int)values[0]), [.. Enumerable.Range(0, 50)]);
    }

    public static void ALoanKeepsTheMemory()
    {
        const nint PerThreadStream = 2;
        var x = Floats([1, 2]);
        var loan = x.Lend(PerThreadStream);
        x.Dispose();
        using (var theirs = DeviceTensor.FromPointer(loan.Pointer, ElementType.Float32, [2], device: Here, stream: loan.Stream))
        {
            Holds(Open("add_one").Run(("x", theirs))[0], 2, 3);
        }
        loan.Dispose();
        loan.Dispose();
        Throws<ObjectDisposedException>(() => _ = loan.Pointer);
    }
}
