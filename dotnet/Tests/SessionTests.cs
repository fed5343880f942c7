namespace Zerobind.Tests;

internal static class SessionTests
{
    public static void UploadRunAndDownloadWithReplay()
    {
        using var session = Open("double");
        using var x = DeviceTensor.Empty(ElementType.Float32, [2, 3], Here);
        for (var i = 0f; i < Calls; i++)
        {
            x.CopyFrom([i, 1, 2, 3, 4, -i]);
            using var outputs = session.Run(("x", x));
            Holds(outputs["y"], 2 * i, 2, 4, 6, 8, -2 * i);
        }
        Check(session.Stats()["replays"] == (Here.IsGpu ? 2 : 0), session.Explain());
        session.Trim();
        Check(session.Stats()["cached_recordings"] == 0 && session.Explain().Contains(Here.ToString()));
    }

    public static void ASteadyCallWithReusedOutputsAllocatesNothing()
    {
        using var session = Open("sum_and_gap");
        using DeviceTensor a = Floats([5, 7]), b = Floats([1, 2]), sum = Floats([0, 0]), gap = Floats([0, 0]);
        long BytesFor(int calls)
        {
            var before = GC.GetAllocatedBytesForCurrentThread();
            for (var i = 0; i < calls; i++)
            {
                session.Run([("b", b), ("a", a)], [("gap", gap), ("sum", sum)]);
            }
            return GC.GetAllocatedBytesForCurrentThread() - before;
        }
        BytesFor(Calls);
        Check(BytesFor(1000) == 0);
        Holds(sum, 6, 9);
        Holds(gap, 4, 5);
    }

    public static void AHundredInputsGoByName()
    {
        using var session = Open("hundred");
        var inputs = Enumerable.Range(0, 100).Reverse().Select(i => ($"x{i}", Floats([i]))).ToArray();
        for (var call = 0; call < Calls; call++)
        {
            using var outputs = session.Run(inputs);
            for (var i = 0; i < inputs.Length; i++)
            {
                Holds(outputs[$"y{i}"], -i);
            }
        }
    }

    public static void OutputsAreChosenTakenAndPassedOn()
    {
        using Session first = Open("sum_and_gap"), second = Open("add_one");
        using var a = Floats([5, 7]);
        var both = first.Run(new Dictionary<string, DeviceTensor> { ["a"] = a, ["b"] = a });
        Equal(both.Keys, "sum", "gap");
        var gap = both[1];
        using var sum = both.Take("sum");
        both.Dispose();
        Throws<ObjectDisposedException>(() => gap.ToArray<float>());
        Holds(second.Run(("x", sum))[0], 11, 15);
        Equal(first.Run([("a", a), ("b", a)], ["gap"]).Keys, "gap");
    }

    public static void AFlatBufferTakesAnOutputOfAnyShape()
    {
        using var session = Open("non_zero");
        using var room = DeviceTensor.Empty(ElementType.Int64, [10], Here);
        using var found = session.Run([("x", Floats([0, 3, 0, 4]))], buffers: [("y", room)]);
        Check(found[0].Pointer == room.Pointer && found[0].Shape is [1, 2]);
        Equal(found[0].ToArray<long>(), 1, 3);
        Equal(session.Run(("x", Floats([0])))[0].ToArray<long>());
    }

    public static void ASessionFromBytesDescribesItself()
    {
        var options = new SessionOptions { Replay = false, OrtSession = new Dictionary<string, string> { ["logid"] = "tests" } };
        using var session = new Session(File.ReadAllBytes(PathOf("running_total")), Here, options);
        Check(session.Inputs[1] is { Name: "total", ElementType: ElementType.Float32, Shape: [-1, 3], Symbols: ["N", ""], IsRequired: true });
        Check(session.Outputs.Count == 2 && session.Device == Here);
        Check(session.Metadata is { ProducerName: "tests", GraphName: "running_total" } && session.Metadata.Custom["key"] == "value");
        Check(session.Explain().Contains("replay off"));
    }

    public static void NativeErrorsHaveTypesAndMessages()
    {
        using var session = Open("double");
        using var x = Floats([1, 2]);
        Throws<InputException>(() => session.Run(("x", x)), "input 'x': expected shape [A, B], got [2]");
        Throws<InputException>(() => session.Run(("z", x)), "no input 'z'; it has 'x'");
        Throws<InputException>(() => session.Run(), "missing input 'x'");
        Throws<InputException>(() => _ = new Session(PathOf("double") + "\0", Here), "null character");
        Throws<ArgumentNullException>(() => session.Run(("x", null!)));
        Throws<ModelException>(() => Open("modèle absent"), "modèle absent.onnx");
        Throws<SetupException>(() => DeviceTensor.Empty(ElementType.Int8, [1], Device.Cuda(64)), "cuda:64");
        Throws<DeviceMemoryException>(() => DeviceTensor.Empty(ElementType.Int8, [1L << 48], Here), "memory");
        var refused = new SessionOptions { OrtSession = new Dictionary<string, string> { ["execution_mode"] = "1" } };
        Throws<InputException>(() => _ = new Session(PathOf("double"), Here, refused), "'execution_mode' cannot be set");
    }

    public static void TheReportNamesTheRuntime()
    {
        Check(Library.Diagnose()[0] is { Topic: "onnxruntime", Fix: null });
        Check(Library.Version == typeof(Session).Assembly.GetName().Version!.ToString(3));
    }

    public static void PinnedMemoryOnTheFirstGpu() => RoundTripThroughPinnedMemory(0);

    public static void PinnedMemoryOnTheSecondGpu() => RoundTripThroughPinnedMemory(1);

    private static void RoundTripThroughPinnedMemory(int index)
    {
        NeedGpus(index + 1);
        var gpu = Device.Cuda(index);
        using var session = new Session(PathOf("add_one"), gpu);
        using var pinned = DeviceTensor.Pinned(ElementType.Float32, [1 << 20], gpu);
        pinned.WithSpan<float>(values => values.Fill(0));
        for (var i = 0; i < Calls; i++)
        {
            using var x = pinned.To(gpu);
            using var outputs = session.Run(("x", x));
            outputs[0].CopyTo(pinned);
        }
        pinned.WithSpan<float>(values => Check(!values.ContainsAnyExcept(Calls)));
    }
}
