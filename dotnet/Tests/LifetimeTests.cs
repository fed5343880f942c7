using System.Runtime.CompilerServices;

namespace Zerobind.Tests;

internal static class LifetimeTests
{
    private static IDisposable[]? leftOpen;

    public static void ObjectsGoInAnyOrderByDisposeOrByFinaliser()
    {
        var random = new Random(0);
        for (var round = 0; round < 20; round++)
        {
            IDisposable?[] objects = MakeOneOfEach(out var kept);
            random.Shuffle(objects);
            for (var i = 0; i < objects.Length; i++)
            {
                if (random.Next(2) == 0)
                {
                    objects[i]!.Dispose();
                }
                objects[i] = null;
                Collect();
            }
            Holds(kept, 5, 10, 15);
        }
    }

    public static void UseAfterDisposeThrows()
    {
        var objects = MakeOneOfEach(out var live);
        Array.ForEach([.. objects, .. objects], disposed => disposed.Dispose());
        if (objects is not [Session session, State state, DeviceTensor x, _, Frame frame, Preprocess prepare])
        {
            throw new InvalidCastException();
        }
        using var open = Open("add_one");
        Action[] uses =
        [
            () => session.Run(("x", live)), () => session.Stats(), () => session.Stateful(("next", "total")),
            () => state.Run(("x", live)), () => state.Get("total"), () => state.Clone(),
            () => x.ToArray<float>(), () => _ = x.Pointer, () => x.Lend(), () => live.CopyFrom(x),
            () => open.Run(("x", x)), () => open.Run([("x", live)], [("y", x)]),
            () => frame.Crop(0, 0, 1, 1), () => prepare.Run([]), () => new Preprocess(1, 1, Here).Run(frame),
        ];
        Array.ForEach(uses, use => Throws<ObjectDisposedException>(use));
    }

    public static void AForeignPointerIsKeptAndNeverFreed()
    {
        using var session = Open("add_one");
        var x = WrapForeignMemory(out var owner);
        for (var i = 0; i < Calls; i++)
        {
            Collect();
            using var outputs = session.Run(("x", x));
            Holds(outputs[0], 2, 4, 3, 5);
        }
        DisposeAndReadTheOwner(x, owner);
        Collect();
        Check(!owner.IsAlive);
    }

    public static async Task CollectionsAndDisposalsDuringCallsDoNoHarm()
    {
        var session = Open("add_one");
        var shared = Floats([1]);
        var right = 0;
        void CallUntilDisposed()
        {
            while (Volatile.Read(ref session) is { } current)
            {
                try
                {
                    Holds(current.Run(("x", Floats([4])))[0], 5);
                    Holds(current.Run(("x", Volatile.Read(ref shared)))[0], 2);
                    Interlocked.Increment(ref right);
                }
                catch (ObjectDisposedException)
                {
                }
            }
        }
        var callers = Task.WhenAll(Enumerable.Range(0, 3).Select(_ => Task.Factory.StartNew(CallUntilDisposed, TaskCreationOptions.LongRunning)));
        for (var round = 0; (round < 20 || right < 100) && !callers.IsCompleted; round++)
        {
            Collect();
            Interlocked.Exchange(ref shared, Floats([1])).Dispose();
            Interlocked.Exchange(ref session, Open("add_one")).Dispose();
        }
        Interlocked.Exchange(ref session!, null!).Dispose();
        await callers;
    }

    internal static void LeaveEverythingOpen()
    {
        leftOpen = MakeOneOfEach(out _);
        MakeOneOfEach(out _);
        // The finalisers run while the process ends.
        GC.Collect();
        GC.KeepAlive(leftOpen);
    }

    private static IDisposable[] MakeOneOfEach(out DeviceTensor output)
    {
        var session = Open("running_total");
        var state = session.Stateful(("next", "total"));
        var x = Floats([1, 2, 3], [1, 3]);
        var foreign = DeviceTensor.FromPointer(x.Pointer, ElementType.Float32, x.Shape, device: Here, owner: x);
        output = Enumerable.Range(0, Calls).Select(_ => state.Run(("x", foreign))).ToList()[^1].Take("y");
        foreign.WaitUntilRead();
        var frame = Frame.FromTensors(PixelFormat.Grey, DeviceTensor.FromSpan<byte>([1], [1, 1], Here));
        var prepare = new Preprocess(4, 4, Here);
        prepare.Run(frame);
        return [session, state, x, foreign, frame, prepare];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static DeviceTensor WrapForeignMemory(out WeakReference owner)
    {
        const nint PerThreadStream = 2;
        var memory = Floats([1, 2, 3, 4]);
        owner = new(memory);
        return DeviceTensor.FromPointer(memory.Pointer, ElementType.Float32, [2, 2], [1, 2], Here, memory, PerThreadStream);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void DisposeAndReadTheOwner(DeviceTensor wrapper, WeakReference owner)
    {
        var memory = (DeviceTensor)owner.Target!;
        wrapper.Dispose();
        Floats([9, 9, 9, 9]);
        Holds(memory, 1, 2, 3, 4);
    }
}
