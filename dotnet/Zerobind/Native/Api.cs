using System.Runtime.InteropServices;

namespace Zerobind.Native;

/// <summary>The functions of zerobind.h.</summary>
internal static unsafe partial class Api
{
    private const string Name = "zerobind";

    // A package's native files, and so ONNX Runtime's, go to one of these folders.
    static Api()
    {
        var searched = AppContext.GetData("NATIVE_DLL_SEARCH_DIRECTORIES") as string ?? "";
        foreach (var folder in searched.Split(':', StringSplitOptions.RemoveEmptyEntries).Append(AppContext.BaseDirectory))
        {
            zb_add_library_directory(folder).Check();
        }
    }

    [LibraryImport(Name)]
    public static partial nint zb_version();

    [LibraryImport(Name)]
    public static partial nint zb_last_error();

    [LibraryImport(Name, StringMarshalling = StringMarshalling.Utf8)]
    public static partial Status zb_add_library_directory(string directory);

    [LibraryImport(Name, StringMarshalling = StringMarshalling.Utf8)]
    public static partial Status zb_device_from_name(string name, out DLDevice device);

    [LibraryImport(Name)]
    public static partial Status zb_type_name(ElementType type, out nint name);

    [LibraryImport(Name)]
    public static partial Status zb_diagnose(out Finding* findings, out nint count);

    [LibraryImport(Name)]
    public static partial Status zb_tensor_wrap(in Memory memory, out nint tensor);

    [LibraryImport(Name)]
    public static partial Status zb_tensor_empty(DLDevice device, ElementType type, ReadOnlySpan<long> shape, int rank, nint stream, out nint tensor);

    [LibraryImport(Name)]
    public static partial Status zb_tensor_view(Handle tensor, DLTensor* part, out nint view);

    [LibraryImport(Name)]
    public static partial void zb_tensor_release(nint tensor);

    [LibraryImport(Name)]
    public static partial DLTensor* zb_tensor_array(nint tensor);

    [LibraryImport(Name)]
    public static partial int zb_tensor_is_read_only(Handle tensor);

    [LibraryImport(Name)]
    public static partial Status zb_tensor_copy(Handle to, Handle from, nint stream);

    [LibraryImport(Name)]
    public static partial Status zb_tensor_begin_use(Handle tensor, nint stream);

    [LibraryImport(Name)]
    public static partial Status zb_tensor_end_use(Handle tensor, nint stream);

    [LibraryImport(Name)]
    public static partial Status zb_tensor_is_read(Handle tensor, out int isRead);

    [LibraryImport(Name)]
    public static partial Status zb_tensor_wait_until_read(Handle tensor);

    [LibraryImport(Name)]
    public static partial Status zb_session_open(in SessionOptions options, out nint session);

    [LibraryImport(Name)]
    public static partial void zb_session_release(nint session);

    [LibraryImport(Name)]
    public static partial ModelInfo* zb_session_info(nint session);

    [LibraryImport(Name)]
    public static partial Status zb_session_run(Handle session, Call* call);

    [LibraryImport(Name)]
    public static partial Status zb_session_stats(Handle session, out Counter* counters, out nint count);

    [LibraryImport(Name)]
    public static partial Status zb_session_explain(Handle session, out nint text);

    [LibraryImport(Name)]
    public static partial Status zb_session_trim(Handle session);

    [LibraryImport(Name)]
    public static partial Status zb_state_open(Handle session, in StateOptions options, out nint state);

    [LibraryImport(Name)]
    public static partial Status zb_state_clone(Handle state, out nint clone);

    [LibraryImport(Name)]
    public static partial void zb_state_release(nint state);

    [LibraryImport(Name)]
    public static partial StateInfo* zb_state_describe(nint state);

    [LibraryImport(Name)]
    public static partial Status zb_state_step(Handle state, Call* call);

    [LibraryImport(Name, StringMarshalling = StringMarshalling.Utf8)]
    public static partial Status zb_state_get(Handle state, string name, out nint value);

    [LibraryImport(Name, StringMarshalling = StringMarshalling.Utf8)]
    public static partial Status zb_state_set(Handle state, string name, Handle value, nint stream);

    [LibraryImport(Name)]
    public static partial Status zb_state_select_rows(Handle state, Handle rows, ReadOnlySpan<BatchAxis> axes, nint axisCount, nint stream);

    [LibraryImport(Name)]
    public static partial Status zb_state_reset(Handle state);

    [LibraryImport(Name)]
    public static partial Status zb_state_length(Handle state, out long length);

    [LibraryImport(Name)]
    public static partial Status zb_state_held(Handle state, out nint* inputs, out nint count);

    [LibraryImport(Name)]
    public static partial Status zb_state_explain(Handle state, out nint text);

    [LibraryImport(Name)]
    public static partial Status zb_frame_from_tensors(in Encoding encoding, ReadOnlySpan<nint> tensors, nint count, out nint frame);

    [LibraryImport(Name)]
    public static partial Status zb_frame_from_planes(in Surface surface, out nint frame);

    [LibraryImport(Name)]
    public static partial Status zb_deepstream_encoding(int colorFormat, out Encoding encoding);

    [LibraryImport(Name)]
    public static partial Status zb_frame_crop(Handle frame, long x, long y, long width, long height, out nint crop);

    [LibraryImport(Name)]
    public static partial void zb_frame_release(nint frame);

    [LibraryImport(Name)]
    public static partial FrameInfo* zb_frame_describe(nint frame);

    [LibraryImport(Name)]
    public static partial Status zb_frame_is_read(Handle frame, out int isRead);

    [LibraryImport(Name)]
    public static partial Status zb_frame_wait_until_read(Handle frame);

    [LibraryImport(Name)]
    public static partial Status zb_preprocess_open(in PreprocessOptions options, out nint preprocess);

    [LibraryImport(Name)]
    public static partial void zb_preprocess_release(nint preprocess);

    [LibraryImport(Name)]
    public static partial ModelInfo* zb_preprocess_info(nint preprocess);

    [LibraryImport(Name)]
    public static partial Status zb_preprocess_run(Handle preprocess, ReadOnlySpan<nint> frames, nint count, Call* call);

    [LibraryImport(Name)]
    public static partial Status zb_preprocess_to_source(Handle preprocess, ReadOnlySpan<nint> frames, nint count, Call* call);
}
