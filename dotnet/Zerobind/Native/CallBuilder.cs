namespace Zerobind.Native;

/// <summary>Fills in a zb_call.</summary>
internal unsafe ref struct CallBuilder(Scope scope, Model model, int mostInputs, int mostOutputs, nint? stream)
{
    private readonly Span<Input> inputs = scope.Zeros<Input>(mostInputs);
    private readonly Span<Output> outputs = scope.Zeros<Output>(mostOutputs);
    private int inputCount;
    private int outputCount;

    public delegate Status Function(Call* call);

    public void NoteStream(nint? other) => stream ??= other;

    public void Read(string name, DeviceTensor tensor)
    {
        ArgumentNullException.ThrowIfNull(tensor, name);
        inputs[inputCount++] = new(model.InputIndex(name), scope.Keep(tensor.Handle));
        NoteStream(tensor.Stream);
    }

    public ref Output Request(int index)
    {
        foreach (ref var output in outputs[..outputCount])
        {
            if (output.Index == index)
            {
                return ref output;
            }
        }
        outputs[outputCount].Index = index;
        return ref outputs[outputCount++];
    }

    public void WriteInto(string name, DeviceTensor buffer)
    {
        ArgumentNullException.ThrowIfNull(buffer, name);
        Request(model.OutputIndex(name)).Tensor = scope.Keep(buffer.Handle);
        NoteStream(buffer.Stream);
    }

    public readonly void Perform(Function function, uint flags = 0)
    {
        fixed (Input* firstInput = inputs)
        fixed (Output* firstOutput = outputs)
        {
            var call = new Call
            {
                Size = sizeof(Call),
                Inputs = new(firstInput, inputCount),
                Outputs = new(firstOutput, outputCount),
                Flags = flags,
                Stream = stream ?? 0,
            };
            function(&call).Check();
        }
    }

    public readonly Outputs Results(Function function)
    {
        Perform(function, Call.ViewBuffers);
        var results = new List<KeyValuePair<string, DeviceTensor>>(outputCount);
        foreach (ref var output in outputs[..outputCount])
        {
            results.Add(new(model.Outputs[(int)output.Index].Name, new DeviceTensor(output.Result)));
        }
        return new Outputs(results);
    }
}
