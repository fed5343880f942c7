using Zerobind.Native;

namespace Zerobind;

/// <summary>Crops, converts, resizes and normalises frames into a model's input, in one launch. Threads may share it.</summary>
public sealed unsafe class Preprocess : IDisposable
{
    private readonly Handle handle;
    private readonly Model model;

    /// <summary>For a model's input of this size.</summary>
    public Preprocess(int width, int height, Device device = default, PreprocessOptions? options = null)
    {
        options ??= new();
        using var scope = Scope.Open();
        Api.zb_type_name(options.ElementType, out var type).Check();
        var scale = options.Scale.GetValueOrDefault();
        var given = new Native.PreprocessOptions
        {
            Size = sizeof(Native.PreprocessOptions),
            Device = scope.Text(device.ToString()),
            Width = width,
            Height = height,
            Fit = scope.Text(Interop.NameOf(options.Fit)),
            Channels = scope.Text(Interop.NameOf(options.Channels)),
            Layout = scope.Text(Interop.NameOf(options.Layout)),
            Type = type,
            Flags = options.Antialias ? Native.PreprocessOptions.Antialias : 0,
            Scale = options.Scale is null ? null : &scale,
            Mean = scope.Copy(options.Mean),
            Deviation = scope.Copy(options.Std),
            Fill = scope.Copy(options.Fill),
        };
        Api.zb_preprocess_open(given, out var opened).Check();
        model = new(Api.zb_preprocess_info(opened));
        handle = new(opened, &Api.zb_preprocess_release);
    }

    /// <summary>Where it runs.</summary>
    public Device Device => model.Device;

    /// <summary>A batch of one frame, or of its regions.</summary>
    public DeviceTensor Run(Frame frame, DeviceTensor? regions = null, DeviceTensor? buffer = null, nint? stream = null) =>
        Run([frame], regions, buffer, stream);

    /// <summary>A batch, as a tensor for you to dispose.</summary>
    /// <param name="frames">They may differ in size and format.</param>
    /// <param name="regions">[batch, 4] as x1, y1, x2, y2, within a single frame.</param>
    /// <param name="buffer">Your memory, which the result then shares.</param>
    /// <param name="stream">By default the first frame's that has one, else the legacy stream.</param>
    public DeviceTensor Run(
        ReadOnlySpan<Frame> frames, DeviceTensor? regions = null, DeviceTensor? buffer = null, nint? stream = null) =>
        Perform(frames, null, regions, buffer, stream);

    /// <summary>Maps boxes [..., 4] or points [..., 2] from the result's pixels to those of the frame.</summary>
    public DeviceTensor ToSource(
        DeviceTensor coordinates, Frame frame, DeviceTensor? regions = null, DeviceTensor? buffer = null, nint? stream = null) =>
        ToSource(coordinates, [frame], regions, buffer, stream);

    /// <summary>The same for a batch, which is the first axis.</summary>
    public DeviceTensor ToSource(
        DeviceTensor coordinates, ReadOnlySpan<Frame> frames, DeviceTensor? regions = null, DeviceTensor? buffer = null,
        nint? stream = null) =>
        Perform(frames, coordinates ?? throw new ArgumentNullException(nameof(coordinates)), regions, buffer, stream);

    /// <summary>Its results stay valid.</summary>
    public void Dispose() => handle.Dispose();

    private DeviceTensor Perform(
        ReadOnlySpan<Frame> frames, DeviceTensor? coordinates, DeviceTensor? regions, DeviceTensor? buffer, nint? stream)
    {
        using var scope = Scope.Open();
        var call = new CallBuilder(scope, model, 2, 1, stream);
        var handles = new nint[frames.Length];
        for (var i = 0; i < frames.Length; i++)
        {
            handles[i] = scope.Keep(frames[i].Handle);
            call.NoteStream(frames[i].Stream);
        }
        if (coordinates is not null)
        {
            call.Read("coordinates", coordinates);
        }
        if (regions is not null)
        {
            call.Read("regions", regions);
        }
        call.Request(0);
        if (buffer is not null)
        {
            call.WriteInto(model.Outputs[0].Name, buffer);
        }
        return call.Results(given => coordinates is null
            ? Api.zb_preprocess_run(handle, handles, handles.Length, given)
            : Api.zb_preprocess_to_source(handle, handles, handles.Length, given))[0];
    }
}
