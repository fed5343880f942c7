namespace Zerobind.Samples;

/// <summary>Runs a model on a DeepStream surface, of which all that you have is an <c>IntPtr</c> and some numbers.</summary>
internal static class DecoderFrames
{
    private const int Width = 1918;
    private const int Height = 1080;
    private const int Pitch = 7680;
    private const int NvBufColorFormatRgba = 19;

    public static async Task RunAsync(Session session)
    {
        using var prepare = new Preprocess(640, 640, session.Device, new() { Fit = Fit.Stretch, Scale = 1 });
        using var surface = MakeSurface(session.Device);
        IntPtr dataPtr = surface.Pointer;

        DeviceTensor images;
        var encoding = PixelEncoding.FromDeepStream(NvBufColorFormatRgba);
        using (var frame = Frame.FromPlanes([new(dataPtr, Pitch)], Width, Height, encoding, session.Device))
        {
            images = prepare.Run(frame);
        }
        // The surface has been read, and may go back to the decoder.
        using (images)
        using (var outputs = session.Run(("images", images)))
        {
            Console.WriteLine(string.Join(' ', (await outputs[0].ToArrayAsync<float>()).Select(level => MathF.Round(level))));
        }
    }

    // Stands in for the decoder.
    private static DeviceTensor MakeSurface(Device device)
    {
        var orange = new uint[Height * Pitch / 4];
        Array.Fill(orange, 0xFF_00_40_80);
        return DeviceTensor.FromSpan<uint>(orange, [Height, Pitch / 4], device);
    }
}
