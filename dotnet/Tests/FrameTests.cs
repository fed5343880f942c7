namespace Zerobind.Tests;

internal static class FrameTests
{
    public static void PlanesWithPitchesBecomeABatch()
    {
        using var memory = DeviceTensor.FromSpan<byte>([128, 178, 9, 9, 10, 20, 9, 9, 30, 40], [10], Here);
        var encoding = PixelEncoding.FromDeepStream(7);
        using var frame = Frame.FromPlanes([new(memory.Pointer + 4, 4), new(memory.Pointer, 2)], 2, 2, encoding, Here, memory);
        using var prepare = new Preprocess(2, 2, Here, new() { Scale = 1 });
        Holds(prepare.Run(frame), 80, 90, 100, 110, 0, 0, 0, 4, 10, 20, 30, 40);
        frame.WaitUntilRead();
        Check(frame is { IsRead: true, Width: 2, Height: 2, Format: PixelFormat.Nv12 } && frame.Device == Here);
    }

    public static void EachOptionReachesTheKernel()
    {
        using var frame = Frame.FromTensors(PixelFormat.RgbPlanar, DeviceTensor.FromSpan<byte>([10, 30, 50, 70, 90, 110], [3, 1, 2], Here));
        var options = new PreprocessOptions
        {
            Channels = Channels.Bgr,
            Layout = Layout.Nhwc,
            ElementType = ElementType.Float16,
            Antialias = true,
            Scale = 2,
            Mean = [0, 20, 40],
            Std = [4],
            Fill = [5],
        };
        using var buffer = DeviceTensor.Empty(ElementType.Float16, [1, 2, 1, 3], Here);
        new Preprocess(1, 2, Here, options).Run(frame, buffer: buffer).Dispose();
        Equal(buffer.ToArray<Half>().Select(value => (float)value), 50, 25, 0, 2.5f, -2.5f, -7.5f);
    }

    public static void RegionsAndCropsMapBack()
    {
        using var frame = Frame.FromTensors(PixelFormat.Grey, DeviceTensor.FromSpan<byte>([10, 20, 30, 40], [2, 2], Here));
        using var prepare = new Preprocess(1, 1, Here, new() { Fit = Fit.Stretch, Channels = Channels.Grey, Scale = 1 });
        using var corner = Floats([1, 1, 2, 2], [1, 4]);
        Holds(prepare.Run(frame, corner), 40);
        Holds(prepare.Run([frame.Crop(0, 1, 1, 1), frame]), 30, 25);
        Holds(prepare.ToSource(Floats([0.5f, 1]), frame, corner), 1.5f, 2);
        Throws<InputException>(() => frame.Crop(1, 1, 2, 2), "outside the frame");
    }

    public static void EncodingsAreKnownOrRefused()
    {
        Check(PixelEncoding.FromDeepStream(38) == new PixelEncoding(PixelFormat.P010, ColorSpace.Bt709));
        Check(PixelEncoding.FromDeepStream(43) == PixelFormat.BgrPlanar);
        Throws<InputException>(() => PixelEncoding.FromDeepStream(14), "NvBufSurfaceColorFormat 14");
        using var memory = DeviceTensor.Empty(ElementType.UInt8, [256], Here);
        foreach (var format in Enum.GetValues<PixelFormat>())
        {
            var encoding = new PixelEncoding(format, format <= PixelFormat.P010 ? ColorSpace.Bt2020 : null);
            Check(Frame.FromPointer(memory.Pointer, 2, 2, 8, encoding, Here).Format == format);
        }
        Throws<InputException>(() => Frame.FromPointer(memory.Pointer, 2, 2, 8, PixelFormat.Nv12, Here), "needs a color_space");
        Throws<InputException>(() => Frame.FromPointer(memory.Pointer, 2, 2, 7, PixelFormat.Rgba, Here), "pitch");
    }
}
