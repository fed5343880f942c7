using Zerobind.Native;

namespace Zerobind;

/// <summary>What a <see cref="State"/> carries.</summary>
public sealed record StateOptions
{
    /// <summary>With none, present.* feeds past_key_values.*.</summary>
    public IReadOnlyList<(string Output, string Input)> Pairs { get; init; } = [];

    /// <summary>Copied. A name is an input's, or that of an output which leads to one.</summary>
    public IEnumerable<KeyValuePair<string, DeviceTensor>> Initial { get; init; } = [];

    /// <summary>Carried outputs that each step returns too.</summary>
    public IReadOnlyList<string> Returns { get; init; } = [];

    /// <summary>By default, a decoder's cache is padded where the session can replay.</summary>
    public bool? Bucket { get; init; }
}

/// <summary>
/// Outputs of a session that become its next inputs, kept on its device. <c>Run</c> takes a step, and one that fails
/// changes nothing. It keeps the model loaded.
/// </summary>
public sealed unsafe class State : Runnable
{
    private const int NoAxis = int.MinValue;

    private State(nint taken, Model model, int[] usualOutputs)
        : base(new(taken, &Api.zb_state_release), model, usualOutputs, &Api.zb_state_step)
    {
    }

    /// <summary>The tokens in a decoder's cache. For other models, the steps taken.</summary>
    public long Length
    {
        get
        {
            Api.zb_state_length(Handle, out var length).Check();
            return length;
        }
    }

    /// <summary>The inputs that it holds values for.</summary>
    public IReadOnlyList<string> Names
    {
        get
        {
            Api.zb_state_held(Handle, out var first, out var count).Check();
            return Array.ConvertAll(new Items<nint>(first, count).Span.ToArray(), input => Model.Inputs[(int)input].Name);
        }
    }

    /// <summary>A read-only tensor that no later step changes, for you to dispose.</summary>
    public DeviceTensor Get(string name)
    {
        Api.zb_state_get(Handle, name, out var value).Check();
        return new(value);
    }

    /// <summary>Copies a value in.</summary>
    public void Set(string name, DeviceTensor value) => Api.zb_state_set(Handle, name, value.Handle, value.Stream ?? 0).Check();

    /// <summary>Goes back to the initial values.</summary>
    public void Reset() => Api.zb_state_reset(Handle).Check();

    /// <summary>A state that goes on from here by itself.</summary>
    public State Clone()
    {
        Api.zb_state_clone(Handle, out var clone).Check();
        return new(clone, Model, UsualOutputs);
    }

    /// <summary>Keeps the listed rows, which may repeat.</summary>
    public void SelectRows(ReadOnlySpan<long> rows, int? batchAxis = null, IReadOnlyDictionary<string, int?>? batchAxes = null)
    {
        using var listed = DeviceTensor.FromSpan(rows, [rows.Length], Device.Cpu);
        SelectRows(listed, batchAxis, batchAxes);
    }

    /// <summary>Keeps the listed rows, or the true ones.</summary>
    /// <param name="rows">Integers or booleans.</param>
    /// <param name="batchAxis">The axis that counts rows, if the model's inputs share no symbol for it.</param>
    /// <param name="batchAxes">The same for single values; null for one that has no rows.</param>
    public void SelectRows(DeviceTensor rows, int? batchAxis = null, IReadOnlyDictionary<string, int?>? batchAxes = null)
    {
        using var scope = Scope.Open();
        BatchAxis[] axes =
        [
            new(0, batchAxis ?? NoAxis),
            .. batchAxes?.Select(named => new BatchAxis(scope.Text(named.Key), named.Value ?? NoAxis)) ?? [],
        ];
        Api.zb_state_select_rows(Handle, rows.Handle, axes, axes.Length, rows.Stream ?? 0).Check();
    }

    /// <summary>What is carried, and why a cache is or is not padded.</summary>
    public string Explain()
    {
        Api.zb_state_explain(Handle, out var text).Check();
        return Interop.Text(text);
    }

    internal static State Open(Session session, StateOptions chosen)
    {
        using var scope = Scope.Open();
        var options = new Native.StateOptions
        {
            Size = sizeof(Native.StateOptions),
            Pairs = scope.Pairs(chosen.Pairs.Select(pair => KeyValuePair.Create(pair.Output, pair.Input))),
            Initial = scope.Copy(chosen.Initial.Select(named => new Pair(scope.Text(named.Key), scope.Keep(named.Value.Handle)))),
            Returns = scope.Copy(chosen.Returns.Select(scope.Text)),
            Flags = chosen.Bucket switch { null => 0, true => Native.StateOptions.Buckets, false => Native.StateOptions.NoBuckets },
        };
        Api.zb_state_open(session.Handle, options, out var state).Check();
        return new(state, session.Model, Array.ConvertAll(Api.zb_state_describe(state)->Outputs.Span.ToArray(), index => (int)index));
    }
}
