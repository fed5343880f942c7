namespace Zerobind;

/// <summary>How a frame is fitted to a target of another shape.</summary>
public enum Fit
{
    /// <summary>All of it, with bars.</summary>
    Letterbox,

    /// <summary>All of it, distorted.</summary>
    Stretch,

    /// <summary>Its middle, with no bars.</summary>
    Cover,
}

/// <summary>The channels of a model's input.</summary>
public enum Channels
{
    /// <summary>Red first.</summary>
    Rgb,

    /// <summary>Blue first.</summary>
    Bgr,

    /// <summary>Luma alone.</summary>
    Grey,
}

/// <summary>The axes of a model's input.</summary>
public enum Layout
{
    /// <summary>Channels first.</summary>
    Nchw,

    /// <summary>Channels last.</summary>
    Nhwc,
}

/// <summary>What a <see cref="Preprocess"/> makes. Each value is (level * Scale - Mean) / Std.</summary>
public sealed record PreprocessOptions
{
    /// <summary>Letterbox by default.</summary>
    public Fit Fit { get; init; }

    /// <summary>RGB by default.</summary>
    public Channels Channels { get; init; }

    /// <summary>NCHW by default.</summary>
    public Layout Layout { get; init; }

    /// <summary>Float32, Float16, BFloat16 or UInt8.</summary>
    public ElementType ElementType { get; init; } = ElementType.Float32;

    /// <summary>Resizes as Pillow does, not as OpenCV.</summary>
    public bool Antialias { get; init; }

    /// <summary>By default 1/255, or 1 for UInt8.</summary>
    public double? Scale { get; init; }

    /// <summary>One value, or one for each channel.</summary>
    public IReadOnlyList<double>? Mean { get; init; }

    /// <summary>One value, or one for each channel.</summary>
    public IReadOnlyList<double>? Std { get; init; }

    /// <summary>The level of a letterbox's bars; by default 114.</summary>
    public IReadOnlyList<double>? Fill { get; init; }
}
