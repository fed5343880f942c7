namespace Zerobind.Samples;

/// <summary>Feeds an output back as an input, reuses one output buffer, and copies it to the host only now and then.</summary>
internal static class Feedback
{
    public static async Task RunAsync(Session session)
    {
        using var state = session.Stateful(("next", "total"));
        using var x = DeviceTensor.FromSpan<float>([1, 2, 3], [1, 3], session.Device);
        using var y = DeviceTensor.Empty(ElementType.Float32, [1, 3], session.Device);
        var readings = new List<Task<float[]>>();
        for (var step = 1; step <= 300; step++)
        {
            state.Run([("x", x)], [("y", y)]);
            if (step % 100 == 0)
            {
                // It keeps this step's values, though the loop goes on to overwrite y.
                readings.Add(y.ToArrayAsync<float>());
            }
        }
        foreach (var reading in readings)
        {
            Console.WriteLine(string.Join(' ', await reading));
        }
    }
}
