// Compiled programs, and the C# structs, rely on these sizes and offsets. Only a struct with `size` may grow.
#include <zerobind/zerobind.h>

#include <cstddef>

namespace {

consteval bool all(auto... holds) { return (holds && ...); }

}  // namespace

#define AT(field, offset) (offsetof(Struct, field) == (offset))
#define LAYOUT(name, bytes, ...) \
  static_assert([]<class Struct = name>() { return all(sizeof(Struct) == (bytes), __VA_ARGS__); }())

LAYOUT(zb_owner, 16, AT(context, 0), AT(release, 8));
LAYOUT(zb_pair, 16, AT(key, 0), AT(value, 8));
LAYOUT(zb_finding, 24, AT(topic, 0), AT(text, 8), AT(fix, 16));
LAYOUT(zb_memory, 48, AT(size, 0), AT(array, 8), AT(owner, 16), AT(flags, 32), AT(stream, 40));
LAYOUT(zb_session_options, 88, AT(size, 0), AT(path, 8), AT(model, 16), AT(model_bytes, 24), AT(device, 32),
       AT(flags, 40), AT(replay_memory, 48), AT(session_options, 56), AT(session_option_count, 64),
       AT(provider_options, 72), AT(provider_option_count, 80));
LAYOUT(zb_tensor_spec, 48, AT(name, 0), AT(onnx_type, 8), AT(type, 16), AT(rank, 20), AT(shape, 24), AT(symbols, 32),
       AT(is_optional, 40), AT(has_default, 44));
LAYOUT(zb_model_info, 112, AT(size, 0), AT(device, 8), AT(inputs, 16), AT(input_count, 24), AT(outputs, 32),
       AT(output_count, 40), AT(producer_name, 48), AT(graph_name, 56), AT(domain, 64), AT(description, 72),
       AT(graph_description, 80), AT(version, 88), AT(metadata, 96), AT(metadata_count, 104));
LAYOUT(zb_input, 24, AT(index, 0), AT(tensor, 8), AT(array, 16));
LAYOUT(zb_output, 176, AT(index, 0), AT(tensor, 8), AT(array, 16), AT(result, 24), AT(type, 32), AT(rank, 36),
       AT(shape, 40), AT(data, 168));
LAYOUT(zb_call, 104, AT(size, 0), AT(inputs, 8), AT(input_count, 16), AT(outputs, 24), AT(output_count, 32),
       AT(flags, 40), AT(stream, 48), AT(other_streams, 56), AT(other_stream_count, 64), AT(hold, 72), AT(allocate, 88),
       AT(allocate_context, 96));
LAYOUT(zb_counter, 16, AT(name, 0), AT(value, 8));
LAYOUT(zb_named_tensor, 16, AT(name, 0), AT(tensor, 8));
LAYOUT(zb_state_options, 72, AT(size, 0), AT(pairs, 8), AT(pair_count, 16), AT(initial, 24), AT(initial_count, 32),
       AT(returns, 40), AT(return_count, 48), AT(flags, 56), AT(stream, 64));
LAYOUT(zb_state_info, 40, AT(size, 0), AT(inputs, 8), AT(input_count, 16), AT(outputs, 24), AT(output_count, 32));
LAYOUT(zb_batch_axis, 16, AT(name, 0), AT(axis, 8));
LAYOUT(zb_encoding, 24, AT(format, 0), AT(color_space, 8), AT(is_full_range, 16));
LAYOUT(zb_plane, 16, AT(data, 0), AT(pitch, 8));
LAYOUT(zb_surface, 104, AT(size, 0), AT(encoding, 8), AT(width, 32), AT(height, 40), AT(device, 48), AT(planes, 56),
       AT(plane_count, 64), AT(owner, 72), AT(flags, 88), AT(stream, 96));
LAYOUT(zb_deepstream_picture, 96, AT(size, 0), AT(index, 8), AT(filled, 12), AT(gpu, 16), AT(memory_type, 20),
       AT(layout, 24), AT(color_format, 28), AT(width, 32), AT(height, 36), AT(data, 40), AT(plane_count, 48),
       AT(offsets, 56), AT(pitches, 64), AT(owner, 72), AT(stream, 88));
LAYOUT(zb_frame_info, 40, AT(size, 0), AT(width, 8), AT(height, 16), AT(format, 24), AT(device, 32));
LAYOUT(zb_preprocess_options, 128, AT(size, 0), AT(device, 8), AT(width, 16), AT(height, 24), AT(fit, 32),
       AT(channels, 40), AT(layout, 48), AT(type, 56), AT(flags, 64), AT(scale, 72), AT(mean, 80), AT(mean_count, 88),
       AT(deviation, 96), AT(deviation_count, 104), AT(fill, 112), AT(fill_count, 120));
