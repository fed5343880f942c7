// The structs of zerobind.h and dlpack.h. src/capi/layout.cpp asserts their offsets.
#pragma warning disable CS0649 // The library sets some of the fields.

namespace Zerobind.Native;

internal record struct DLDevice(int Type, int Id)
{
    public const int Cpu = 1;
    public const int Cuda = 2;
    public const int Pinned = 3;
}

internal unsafe struct DLTensor
{
    public nint Data;
    public DLDevice Device;
    public int Rank;
    public ElementType Type;
    public long* Shape;
    public long* Strides;
    public ulong ByteOffset;
}

internal unsafe struct Owner
{
    public nint Context;
    public delegate* unmanaged<nint, void> Release;
}

internal record struct Pair(nint Key, nint Value);

internal record struct Finding(nint Topic, nint Text, nint Fix);

internal record struct Counter(nint Name, long Value);

internal record struct BatchAxis(nint Name, int Axis);

internal record struct Encoding(nint Format, nint ColorSpace, int IsFullRange);

internal record struct FrameInfo(nint Size, long Width, long Height, nint Format, DLDevice Device);

internal unsafe struct Memory
{
    public const uint ReadOnly = 1;
    public const uint HasStream = 2;

    public nint Size;
    public DLTensor* Array;
    public Owner Owner;
    public uint Flags;
    public nint Stream;
}

internal unsafe struct SessionOptions
{
    public const uint NoReplay = 1;
    public const uint NoFusion = 2;

    public nint Size;
    public nint Path;
    public byte* Model;
    public nint ModelBytes;
    public nint Device;
    public uint Flags;
    public long ReplayMemory;
    public Items<Pair> ForSession;
    public Items<Pair> ForProvider;
}

/// <summary>A pointer and the count that follows it.</summary>
internal readonly unsafe struct Items<T>(T* first, nint count) where T : unmanaged
{
    private readonly T* first = first;
    private readonly nint count = count;

    public ReadOnlySpan<T> Span => new(first, (int)count);
}

internal unsafe struct TensorSpec
{
    public nint Name;
    public nint OnnxType;
    public ElementType Type;
    public int Rank;
    public long* Shape;
    public nint* Symbols;
    public int IsOptional;
    public int HasDefault;
}

internal struct ModelInfo
{
    public nint Size;
    public DLDevice Device;
    public Items<TensorSpec> Inputs;
    public Items<TensorSpec> Outputs;
    public nint ProducerName;
    public nint GraphName;
    public nint Domain;
    public nint Description;
    public nint GraphDescription;
    public long Version;
    public Items<Pair> Metadata;
}

internal record struct Input(nint Index, nint Tensor, nint Array = 0);

internal unsafe struct Output
{
    public nint Index;
    public nint Tensor;
    public nint Array;
    public nint Result;
    public ElementType Type;
    public int Rank;
    public fixed long Shape[16];
    public nint Data;
}

internal struct Call
{
    public const uint ViewBuffers = 4;

    public nint Size;
    public Items<Input> Inputs;
    public Items<Output> Outputs;
    public uint Flags;
    public nint Stream;
    public Items<nint> OtherStreams;
    public Owner Hold;
    public nint Allocate;
    public nint AllocateContext;
}

internal struct StateOptions
{
    public const uint Buckets = 1;
    public const uint NoBuckets = 2;

    public nint Size;
    public Items<Pair> Pairs;
    public Items<Pair> Initial;
    public Items<nint> Returns;
    public uint Flags;
    public nint Stream;
}

internal struct StateInfo
{
    public nint Size;
    public Items<nint> Inputs;
    public Items<nint> Outputs;
}

internal struct Surface
{
    public nint Size;
    public Encoding Encoding;
    public long Width;
    public long Height;
    public DLDevice Device;
    public Items<Plane> Planes;
    public Owner Owner;
    public uint Flags;
    public nint Stream;
}

internal unsafe struct PreprocessOptions
{
    public const uint Antialias = 1;

    public nint Size;
    public nint Device;
    public long Width;
    public long Height;
    public nint Fit;
    public nint Channels;
    public nint Layout;
    public nint Type;
    public uint Flags;
    public double* Scale;
    public Items<double> Mean;
    public Items<double> Deviation;
    public Items<double> Fill;
}
