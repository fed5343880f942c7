using Zerobind.Native;

namespace Zerobind;

/// <summary>How a <see cref="Session"/> runs its model.</summary>
public sealed record SessionOptions
{
    /// <summary>Whether calls that recur are recorded and replayed.</summary>
    public bool Replay { get; init; } = true;

    /// <summary>Whether zerobind's own operators replace some of the model's.</summary>
    public bool Fuse { get; init; } = true;

    /// <summary>The most bytes that recordings may take.</summary>
    public long ReplayMemory { get; init; } = 2L << 30;

    /// <summary>ONNX Runtime's session options.</summary>
    public IReadOnlyDictionary<string, string>? OrtSession { get; init; }

    /// <summary>The options of ONNX Runtime's CUDA provider.</summary>
    public IReadOnlyDictionary<string, string>? OrtProvider { get; init; }
}

/// <summary>An ONNX model on one device. Threads may share it.</summary>
public sealed unsafe class Session : Runnable
{
    /// <summary>Loads a file.</summary>
    public Session(string path, Device device = default, SessionOptions? options = null)
        : this(Open(path, default, device, options ?? new()))
    {
    }

    /// <summary>Loads a model's bytes.</summary>
    public Session(ReadOnlySpan<byte> model, Device device = default, SessionOptions? options = null)
        : this(Open(null, model, device, options ?? new()))
    {
    }

    private Session((nint Taken, Model Model) opened) : base(
        new(opened.Taken, &Api.zb_session_release), opened.Model, [.. Enumerable.Range(0, opened.Model.Outputs.Count)],
        &Api.zb_session_run)
    {
    }

    /// <summary>Those with default values come last.</summary>
    public IReadOnlyList<TensorSpec> Inputs => Model.Inputs;

    /// <summary>In the model's order.</summary>
    public IReadOnlyList<TensorSpec> Outputs => Model.Outputs;

    /// <summary>What the model's file says about it.</summary>
    public ModelMetadata Metadata => Model.Metadata;

    /// <summary>A state that feeds each output in <paramref name="pairs"/> to its input.</summary>
    public State Stateful(params (string Output, string Input)[] pairs) => Stateful(new StateOptions { Pairs = pairs });

    /// <summary>A state, with every choice.</summary>
    public State Stateful(StateOptions options) => State.Open(this, options);

    /// <summary>Counts of calls, replays, recordings, copies and waits, and memory in use.</summary>
    public IReadOnlyDictionary<string, long> Stats()
    {
        Api.zb_session_stats(Handle, out var first, out var count).Check();
        return new Items<Counter>(first, count).Span.ToArray().ToDictionary(counter => Interop.Text(counter.Name), counter => counter.Value);
    }

    /// <summary>What runs where, and why a call was or was not replayed.</summary>
    public string Explain()
    {
        Api.zb_session_explain(Handle, out var text).Check();
        return Interop.Text(text);
    }

    /// <summary>Waits for queued calls, drops the recordings and gives idle GPU memory back.</summary>
    public void Trim() => Api.zb_session_trim(Handle).Check();

    private static (nint, Model) Open(string? path, ReadOnlySpan<byte> model, Device device, SessionOptions chosen)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(chosen.ReplayMemory);
        using var scope = Scope.Open();
        fixed (byte* bytes = model)
        {
            var options = new Native.SessionOptions
            {
                Size = sizeof(Native.SessionOptions),
                Path = scope.Text(path),
                Model = bytes,
                ModelBytes = model.Length,
                Device = scope.Text(device.ToString()),
                Flags = (chosen.Replay && chosen.ReplayMemory > 0 ? 0 : Native.SessionOptions.NoReplay)
                    | (chosen.Fuse ? 0 : Native.SessionOptions.NoFusion),
                ReplayMemory = chosen.ReplayMemory,
                ForSession = scope.Pairs(chosen.OrtSession),
                ForProvider = scope.Pairs(chosen.OrtProvider),
            };
            Api.zb_session_open(options, out var session).Check();
            return (session, new Model(Api.zb_session_info(session)));
        }
    }
}
