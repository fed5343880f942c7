using System.Numerics;

namespace Zerobind;

/// <summary>The type of a tensor's elements. For one that .NET lacks, see <see cref="DeviceTensor.Reinterpret"/>.</summary>
// Each value is a DLDataType: lanes, bits and code.
public enum ElementType
{
    /// <summary><see cref="Half"/>.</summary>
    Float16 = 0x01_10_02,

    /// <summary>Float32's range in 16 bits.</summary>
    BFloat16 = 0x01_10_04,

    /// <summary><see cref="float"/>.</summary>
    Float32 = 0x01_20_02,

    /// <summary><see cref="double"/>.</summary>
    Float64 = 0x01_40_02,

    /// <summary><see cref="sbyte"/>.</summary>
    Int8 = 0x01_08_00,

    /// <summary><see cref="short"/>.</summary>
    Int16 = 0x01_10_00,

    /// <summary><see cref="int"/>.</summary>
    Int32 = 0x01_20_00,

    /// <summary><see cref="long"/>.</summary>
    Int64 = 0x01_40_00,

    /// <summary><see cref="byte"/>.</summary>
    UInt8 = 0x01_08_01,

    /// <summary><see cref="ushort"/>.</summary>
    UInt16 = 0x01_10_01,

    /// <summary><see cref="uint"/>.</summary>
    UInt32 = 0x01_20_01,

    /// <summary><see cref="ulong"/>.</summary>
    UInt64 = 0x01_40_01,

    /// <summary><see cref="bool"/>.</summary>
    Bool = 0x01_08_06,

    /// <summary>Two floats.</summary>
    Complex64 = 0x01_40_05,

    /// <summary><see cref="Complex"/>.</summary>
    Complex128 = 0x01_80_05,

    /// <summary>Four bits of exponent.</summary>
    Float8E4M3FN = 0x01_08_0A,

    /// <summary>Four bits of exponent, and no negative zero.</summary>
    Float8E4M3FNUZ = 0x01_08_0B,

    /// <summary>Five bits of exponent.</summary>
    Float8E5M2 = 0x01_08_0C,

    /// <summary>Five bits of exponent, and no negative zero.</summary>
    Float8E5M2FNUZ = 0x01_08_0D,
}

internal static class ElementTypes
{
    public static int Bytes(this ElementType type) => ((int)type >> 8 & 0xFF) / 8;

    public static ElementType Of<T>() where T : unmanaged => default(T) switch
    {
        Half => ElementType.Float16,
        float => ElementType.Float32,
        double => ElementType.Float64,
        sbyte => ElementType.Int8,
        short => ElementType.Int16,
        int => ElementType.Int32,
        long => ElementType.Int64,
        byte => ElementType.UInt8,
        ushort => ElementType.UInt16,
        uint => ElementType.UInt32,
        ulong => ElementType.UInt64,
        bool => ElementType.Bool,
        Complex => ElementType.Complex128,
        _ => throw new InputException($"{typeof(T)} is not an element type"),
    };
}
