using Zerobind.Native;

namespace Zerobind;

/// <summary>How a frame's samples are laid out.</summary>
public enum PixelFormat
{
    /// <summary>Luma, then pairs of U and V at half the size.</summary>
    Nv12,

    /// <summary>As NV12, with V first.</summary>
    Nv21,

    /// <summary>Planes of Y, U and V.</summary>
    I420,

    /// <summary>Planes of Y, V and U.</summary>
    Yv12,

    /// <summary>As NV12, with 10 bits at the top of 16.</summary>
    P010,

    /// <summary>Interleaved RGB.</summary>
    Rgb,

    /// <summary>Interleaved BGR.</summary>
    Bgr,

    /// <summary>Interleaved RGBA.</summary>
    Rgba,

    /// <summary>Interleaved BGRA.</summary>
    Bgra,

    /// <summary>Interleaved ARGB.</summary>
    Argb,

    /// <summary>Interleaved ABGR.</summary>
    Abgr,

    /// <summary>A plane each for RGB.</summary>
    RgbPlanar,

    /// <summary>A plane each for BGR.</summary>
    BgrPlanar,

    /// <summary>A plane each for RGBA.</summary>
    RgbaPlanar,

    /// <summary>A plane each for BGRA.</summary>
    BgraPlanar,

    /// <summary>One level for each pixel.</summary>
    Grey,
}

/// <summary>The matrix from YUV to RGB.</summary>
public enum ColorSpace
{
    /// <summary>Standard definition, and JPEG.</summary>
    Bt601,

    /// <summary>High definition.</summary>
    Bt709,

    /// <summary>Ultra-high definition.</summary>
    Bt2020,
}

/// <summary>What a frame's bytes mean.</summary>
/// <param name="Format">The layout.</param>
/// <param name="ColorSpace">YUV needs one, because a guess would give wrong colours.</param>
/// <param name="FullRange">Whether YUV uses every level.</param>
public readonly record struct PixelEncoding(PixelFormat Format, ColorSpace? ColorSpace = null, bool FullRange = false)
{
    /// <summary>For RGB and grey.</summary>
    public static implicit operator PixelEncoding(PixelFormat format) => new(format);

    /// <summary>What one of DeepStream's <c>NvBufSurfaceColorFormat</c> codes stands for.</summary>
    public static PixelEncoding FromDeepStream(int colorFormat)
    {
        Api.zb_deepstream_encoding(colorFormat, out var known).Check();
        ColorSpace? space = known.ColorSpace == 0 ? null : Interop.Parse<ColorSpace>(known.ColorSpace);
        return new(Interop.Parse<PixelFormat>(known.Format), space, known.IsFullRange != 0);
    }

    internal Encoding ToNative(Scope scope) => new(
        scope.Text(Interop.NameOf(Format)), ColorSpace is null ? 0 : scope.Text(Interop.NameOf(ColorSpace)), FullRange ? 1 : 0);
}
