using Zerobind.Native;

namespace Zerobind;

/// <summary>An input or output, as the model declares it.</summary>
/// <param name="Name">Its name.</param>
/// <param name="ElementType">The type of its elements.</param>
/// <param name="Shape">-1 for an open size; null if the rank is open.</param>
/// <param name="Symbols">For each axis, its name or "".</param>
/// <param name="IsRequired">False for an optional input, or one with a default value.</param>
public sealed record TensorSpec(
    string Name, ElementType ElementType, IReadOnlyList<long>? Shape, IReadOnlyList<string> Symbols, bool IsRequired);

/// <summary>What the model's file says about it.</summary>
public sealed record ModelMetadata(
    string ProducerName, string GraphName, string Domain, string Description, string GraphDescription, long Version,
    IReadOnlyDictionary<string, string> Custom);

/// <summary>A copy of a zb_model_info, which outlives its session.</summary>
internal sealed unsafe class Model
{
    private readonly Dictionary<string, int> inputIndexes;
    private readonly Dictionary<string, int> outputIndexes;

    public Model(ModelInfo* info)
    {
        Device = Device.From(info->Device);
        Inputs = Array.ConvertAll(info->Inputs.Span.ToArray(), Describe).AsReadOnly();
        Outputs = Array.ConvertAll(info->Outputs.Span.ToArray(), Describe).AsReadOnly();
        Metadata = new(
            Interop.Text(info->ProducerName), Interop.Text(info->GraphName), Interop.Text(info->Domain),
            Interop.Text(info->Description), Interop.Text(info->GraphDescription), info->Version,
            info->Metadata.Span.ToArray().ToDictionary(pair => Interop.Text(pair.Key), pair => Interop.Text(pair.Value)));
        (inputIndexes, outputIndexes) = (IndexesOf(Inputs), IndexesOf(Outputs));
    }

    public Device Device { get; }
    public IReadOnlyList<TensorSpec> Inputs { get; }
    public IReadOnlyList<TensorSpec> Outputs { get; }
    public ModelMetadata Metadata { get; }

    public int InputIndex(string name) => Find(inputIndexes, name, "input");

    public int OutputIndex(string name) => Find(outputIndexes, name, "output");

    private static int Find(Dictionary<string, int> indexes, string name, string role) =>
        indexes.TryGetValue(name, out var index)
            ? index
            : throw new InputException($"the model has no {role} '{name}'; it has '{string.Join("', '", indexes.Keys)}'");

    // A model may list an output twice.
    private static Dictionary<string, int> IndexesOf(IEnumerable<TensorSpec> specs) =>
        specs.Select((spec, index) => (spec.Name, index)).DistinctBy(named => named.Name).ToDictionary();

    private static TensorSpec Describe(Native.TensorSpec spec) => new(
        Interop.Text(spec.Name),
        spec.Type,
        spec.Rank < 0 ? null : new Span<long>(spec.Shape, spec.Rank).ToArray(),
        Array.ConvertAll(new Span<nint>(spec.Symbols, Math.Max(spec.Rank, 0)).ToArray(), Interop.Text),
        spec.IsOptional == 0 && spec.HasDefault == 0);
}
