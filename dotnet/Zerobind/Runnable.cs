using Zerobind.Native;

namespace Zerobind;

/// <summary>
/// The calls that a <see cref="Session"/> and a <see cref="State"/> share. A call goes on the stream that you name,
/// else on that of the first tensor that has one, else on the legacy stream, and it does not wait for the GPU.
/// </summary>
public abstract unsafe class Runnable : IDisposable
{
    private readonly CallBuilder.Function function;

    private protected Runnable(Handle handle, Model model, int[] usualOutputs, delegate*<Handle, Call*, Status> run)
    {
        (Handle, Model, UsualOutputs) = (handle, model, usualOutputs);
        function = call => run(handle, call);
    }

    /// <summary>Where it runs.</summary>
    public Device Device => Model.Device;

    internal Handle Handle { get; }

    internal Model Model { get; }

    private protected int[] UsualOutputs { get; }

    /// <summary>Returns all outputs, or for a state those that it does not carry.</summary>
    public Outputs Run(params (string Name, DeviceTensor Tensor)[] inputs) => Run(inputs.AsSpan());

    /// <summary>Takes the inputs from a dictionary, such as another model's <see cref="Outputs"/>.</summary>
    public Outputs Run(IReadOnlyDictionary<string, DeviceTensor> inputs, nint? stream = null) =>
        Run(inputs.Select(input => (input.Key, input.Value)).ToArray().AsSpan(), stream: stream);

    /// <summary>Runs with every choice.</summary>
    /// <param name="inputs">By name.</param>
    /// <param name="outputNames">The outputs to make, if not the usual ones.</param>
    /// <param name="buffers">Memory of an output's shape, or flat with room for it. Its result is the part written.</param>
    /// <param name="stream">The stream to run on.</param>
    public Outputs Run(
        ReadOnlySpan<(string Name, DeviceTensor Tensor)> inputs, ReadOnlySpan<string> outputNames = default,
        ReadOnlySpan<(string Name, DeviceTensor Tensor)> buffers = default, nint? stream = null)
    {
        using var scope = Scope.Open();
        var room = (outputNames.IsEmpty ? UsualOutputs.Length : outputNames.Length) + buffers.Length;
        var call = new CallBuilder(scope, Model, inputs.Length, room, stream);
        foreach (var name in outputNames)
        {
            call.Request(Model.OutputIndex(name));
        }
        foreach (var index in outputNames.IsEmpty ? UsualOutputs : [])
        {
            call.Request(index);
        }
        Bind(ref call, inputs, buffers);
        return call.Results(function);
    }

    /// <summary>Makes only these outputs, in your tensors. It allocates nothing on the managed heap.</summary>
    public void Run(
        ReadOnlySpan<(string Name, DeviceTensor Tensor)> inputs, ReadOnlySpan<(string Name, DeviceTensor Tensor)> outputs,
        nint? stream = null)
    {
        using var scope = Scope.Open();
        var call = new CallBuilder(scope, Model, inputs.Length, outputs.Length, stream);
        Bind(ref call, inputs, outputs);
        call.Perform(function);
    }

    /// <summary>Its outputs stay valid.</summary>
    public void Dispose()
    {
        Handle.Dispose();
        GC.SuppressFinalize(this);
    }

    private static void Bind(
        ref CallBuilder call, scoped ReadOnlySpan<(string, DeviceTensor)> inputs,
        scoped ReadOnlySpan<(string, DeviceTensor)> buffers)
    {
        foreach (var (name, tensor) in inputs)
        {
            call.Read(name, tensor);
        }
        foreach (var (name, buffer) in buffers)
        {
            call.WriteInto(name, buffer);
        }
    }
}
