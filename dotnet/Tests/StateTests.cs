namespace Zerobind.Tests;

internal static class StateTests
{
    public static void AStateIsReadSetClonedAndReset()
    {
        using var session = Open("running_total");
        using var x = Floats([1, 2, 3, 4, 5, 6], [2, 3]);
        var initial = new Dictionary<string, DeviceTensor> { ["total"] = x };
        using var state = session.Stateful(new StateOptions { Pairs = [("next", "total")], Initial = initial, Returns = ["next"] });
        session.Dispose();
        Equal(state.Run(("x", x)).Keys, "y", "next");
        using var clone = state.Clone();
        Throws<InputException>(() => state.Run(("x", Floats([1]))), "input 'x'");
        Holds(state.Run(("x", x))["y"], 3, 6, 9, 12, 15, 18);
        Check(state.Length == 2 && state.Names is ["total"]);
        clone.SelectRows([1]);
        Holds(clone.Get("total"), 8, 10, 12);
        clone.Set("total", x);
        clone.SelectRows([2, 1, 0], batchAxes: new Dictionary<string, int?> { ["total"] = -1 });
        Holds(clone.Get("next"), 3, 2, 1, 6, 5, 4);
        state.Reset();
        Holds(state.Get("total"), 1, 2, 3, 4, 5, 6);
    }

    public static void ADecoderNeedsOnlyItsNewToken()
    {
        using var state = Open("decoder").Stateful(new StateOptions { Bucket = true });
        for (var token = 1L; token <= 20; token++)
        {
            using var ids = DeviceTensor.FromSpan([token], [1, 1], Device.Cpu);
            using var outputs = state.Run(("input_ids", ids));
            Holds(outputs["logits"], token * (token + 1) / 2);
        }
        Check(state.Explain().Contains("padded to buckets"), state.Explain());
    }
}
