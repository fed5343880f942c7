/* zerobind: run an ONNX model on arrays that are already on the GPU.
 *
 * Rules for this file, which is the one contract of every front end:
 * - It only grows. A struct that starts with `size` may gain fields at its end: zero it, then set `size` to its
 *   sizeof. Other structs never change.
 * - A function that can fail returns a status, and zb_last_error() has the message. No exception gets out.
 * - A stream is a cudaStream_t. NULL is the primary context's legacy default stream, which also does the work for
 *   a stream of another context, in order with it. On the CPU it is ignored, and work is done on return. A stream
 *   need only live for the call, unless a function says otherwise.
 * - The host waits for the GPU only where a function says so, or to get a value that the host needs.
 * - Every function may be called from any thread. Handles may be released in any order.
 */
#ifndef ZEROBIND_ZEROBIND_H
#define ZEROBIND_ZEROBIND_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ZB_API __attribute__((visibility("default")))
#define ZB_MAX_RANK 16

typedef enum zb_status {
  ZB_OK = 0,
  ZB_ERROR = 1,
  ZB_INPUT_ERROR = 2,
  ZB_MODEL_ERROR = 3,
  ZB_SETUP_ERROR = 4,
  ZB_OUT_OF_MEMORY = 5
} zb_status;

typedef struct zb_frame zb_frame;
typedef struct zb_preprocess zb_preprocess;
typedef struct zb_session zb_session;
typedef struct zb_state zb_state;
typedef struct zb_tensor zb_tensor;

/* `release(context)` is called once, from any thread, when zerobind and the GPU are done with what it owns. That
 * includes a call that fails. A NULL `release` means that there is no owner. */
typedef struct zb_owner {
  void* context;
  void (*release)(void* context);
} zb_owner;

typedef struct zb_pair {
  const char* key;
  const char* value;
} zb_pair;

/* ---- The library ---- */

ZB_API const char* zb_version(void);
/* The message of this thread's last failure, valid until its next. */
ZB_API const char* zb_last_error(void);
/* Adds a folder in which to look for ONNX Runtime and NVIDIA's libraries. Call it before the first session. */
ZB_API zb_status zb_add_library_directory(const char* directory);
/* Receives ONNX Runtime's log lines, from any thread, and must not call zerobind. Severity is 0 for verbose, then info,
 * warning, error and fatal. Lines start at warnings, or at a session's log_severity_level. Call it before the first
 * session. With no handler, sessions are silent. */
ZB_API void zb_set_log_handler(void (*handler)(int severity, const char* message));
/* "cpu", "cuda" or "cuda:N". */
ZB_API zb_status zb_device_from_name(const char* name, DLDevice* device);
/* Where the memory at an address is. It starts CUDA. */
ZB_API zb_status zb_device_of(const void* address, DLDevice* device);
/* Names are NumPy's, such as "float32", "bool" and "bfloat16". ONNX's, such as "tensor(float)", are read too. */
ZB_API zb_status zb_type_from_name(const char* name, DLDataType* type);
ZB_API zb_status zb_type_name(DLDataType type, const char** name);

typedef struct zb_finding {
  const char* topic;
  const char* text;
  const char* fix; /* NULL if nothing is wrong */
} zb_finding;

/* Examines the driver, the GPUs, ONNX Runtime and CUDA's libraries. Valid until this thread calls it again. */
ZB_API zb_status zb_diagnose(const zb_finding** findings, size_t* count);

/* ---- Tensors ---- */

#define ZB_MEMORY_READ_ONLY 1U
/* The memory's owner works on it on `stream`, which must outlive the tensor. Each use of the tensor is ordered
 * after that stream's earlier work and before its later work. */
#define ZB_MEMORY_HAS_STREAM 2U

typedef struct zb_memory {
  size_t size;
  const DLTensor* array;
  zb_owner owner;
  uint32_t flags;
  void* stream;
} zb_memory;

/* A tensor over someone else's memory, which zerobind never frees. The address is checked when it is used. */
ZB_API zb_status zb_tensor_wrap(const zb_memory* memory, zb_tensor** tensor);
/* A dense tensor whose values are not set. kDLCUDAHost gives pinned host memory, which is copied at the bus's full
 * rate. A copy from it waits, and so does its release. */
ZB_API zb_status zb_tensor_empty(DLDevice device, DLDataType type, const int64_t* shape, int32_t rank, void* stream,
                                 zb_tensor** tensor);
/* Another handle to the same memory: all of it if `part` is NULL, or else that part. */
ZB_API zb_status zb_tensor_view(const zb_tensor* tensor, const DLTensor* part, zb_tensor** view);
/* The memory goes when its last handle has gone and the GPU is done with it. NULL is ignored. */
ZB_API void zb_tensor_release(zb_tensor* tensor);
/* Valid as long as the handle. */
ZB_API const DLTensor* zb_tensor_array(const zb_tensor* tensor);
ZB_API int zb_tensor_is_read_only(const zb_tensor* tensor);
/* Between any layouts of one shape and type, and between a GPU and the host. A copy to the host waits. */
ZB_API zb_status zb_tensor_copy(zb_tensor* to, const zb_tensor* from, void* stream);
/* Put your own work on a tensor between these two. The first orders the stream after all earlier uses; the second
 * makes later uses, and the release of the memory, wait for what the stream holds by then. */
ZB_API zb_status zb_tensor_begin_use(zb_tensor* tensor, void* stream);
ZB_API zb_status zb_tensor_end_use(zb_tensor* tensor, void* stream);
/* Whether the GPU has finished all the work that zerobind has queued on the tensor. */
ZB_API zb_status zb_tensor_is_read(const zb_tensor* tensor, int* is_read);
ZB_API zb_status zb_tensor_wait_until_read(const zb_tensor* tensor);

/* ---- Sessions ---- */

#define ZB_SESSION_NO_REPLAY 1U
#define ZB_SESSION_NO_FUSION 2U

typedef struct zb_session_options {
  size_t size;
  /* Either a path, or the bytes of a model, which need only last for the call. */
  const char* path;
  const void* model;
  size_t model_bytes;
  const char* device; /* NULL for "cuda" */
  uint32_t flags;
  size_t replay_memory; /* bytes of recordings; 0 for 2 GiB */
  const zb_pair* session_options;
  size_t session_option_count;
  const zb_pair* provider_options;
  size_t provider_option_count;
} zb_session_options;

typedef struct zb_tensor_spec {
  const char* name;
  const char* onnx_type; /* such as "tensor(float)" */
  DLDataType type;
  int32_t rank;               /* -1 if the model leaves it open */
  const int64_t* shape;       /* -1 for an open size */
  const char* const* symbols; /* for each axis, its name or "" */
  int32_t is_optional;
  int32_t has_default;
} zb_tensor_spec;

/* It, and all that it points to, is valid as long as the session. */
typedef struct zb_model_info {
  size_t size;
  DLDevice device;
  const zb_tensor_spec* inputs; /* those with defaults come last */
  size_t input_count;
  const zb_tensor_spec* outputs;
  size_t output_count;
  const char* producer_name;
  const char* graph_name;
  const char* domain;
  const char* description;
  const char* graph_description;
  int64_t version;
  const zb_pair* metadata;
  size_t metadata_count;
} zb_model_info;

/* Set `tensor` or `array`. An array is only borrowed: it must be ready on the call's stream, and stay valid and
 * unchanged until that stream has passed the call. On the host it is read before the call returns. */
typedef struct zb_input {
  size_t index;
  const zb_tensor* tensor;
  const DLTensor* array;
} zb_input;

typedef struct zb_output {
  size_t index;
  /* Optional, and at most one: your memory, of the output's shape or flat with room for it. */
  zb_tensor* tensor;
  const DLTensor* array;
  /* Set by the call. `result` is a handle for you to release. With memory of yours, see ZB_CALL_VIEW_BUFFERS. */
  zb_tensor* result;
  DLDataType type;
  int32_t rank;
  int64_t shape[ZB_MAX_RANK];
  /* Set by zb_call.allocate. */
  void* data;
} zb_output;

/* Outputs without memory of yours go to the host, not to the session's device. */
#define ZB_CALL_HOST_OUTPUTS 1U
/* The arrays come from a framework, so their addresses need no check. */
#define ZB_CALL_TRUST_ARRAYS 2U
/* An output with a `tensor` gets a `result` too: the part of it that was written. */
#define ZB_CALL_VIEW_BUFFERS 4U
/* On the CPU, a large output may be a `result` in ONNX Runtime's memory, which saves new pages and a copy. `allocate`
 * finds its `data` set, and that of the other outputs NULL. */
#define ZB_CALL_KEEP_LARGE_OUTPUTS 8U

typedef struct zb_call {
  size_t size;
  const zb_input* inputs;
  size_t input_count;
  zb_output* outputs;
  size_t output_count;
  uint32_t flags;
  void* stream;
  /* The call is also ordered after these streams' earlier work, and before their later work. */
  void* const* other_streams;
  size_t other_stream_count;
  /* Kept until the GPU has finished the call. */
  zb_owner hold;
  /* Optional. Once shapes are known, it sets `data` to dense memory in each output that has no `tensor` or `array`,
   * and returns 0, or else fails the call. The session's device is current during it.
   * It is called again if the shapes turn out to be different. */
  int (*allocate)(void* context, zb_output* outputs, size_t count);
  void* allocate_context;
} zb_call;

typedef struct zb_counter {
  const char* name;
  uint64_t value;
} zb_counter;

ZB_API zb_status zb_session_open(const zb_session_options* options, zb_session** session);
/* Waits for the session's queued work. Its outputs stay valid. NULL is ignored. */
ZB_API void zb_session_release(zb_session* session);
ZB_API const zb_model_info* zb_session_info(const zb_session* session);
/* The error for a name that is not there lists those that are. */
ZB_API zb_status zb_find_input(const zb_model_info* info, const char* name, size_t* index);
ZB_API zb_status zb_find_output(const zb_model_info* info, const char* name, size_t* index);
/* The call that records a signature waits for the GPU. A replayed call does not. The stream may be being captured,
 * if the same call has been made before and can be replayed. */
ZB_API zb_status zb_session_run(zb_session* session, const zb_call* call);
/* Both results are valid until this thread calls the same function again. */
ZB_API zb_status zb_session_stats(const zb_session* session, const zb_counter** counters, size_t* count);
ZB_API zb_status zb_session_explain(const zb_session* session, const char** text);
/* Waits for the session's queued work, drops its recordings and gives idle GPU memory back to the driver. */
ZB_API zb_status zb_session_trim(zb_session* session);

/* ---- States: outputs that become the next step's inputs. A function that fails changes nothing. ---- */

/* By default a decoder's caches are padded to buckets where the session can replay. Either way, that is only done
 * once a trial has given the unpadded results. */
#define ZB_STATE_BUCKETS 1U
#define ZB_STATE_NO_BUCKETS 2U

typedef struct zb_named_tensor {
  const char* name;
  const zb_tensor* tensor;
} zb_named_tensor;

typedef struct zb_state_options {
  size_t size;
  /* From an output to an input. With none, present.* is paired with past_key_values.*. */
  const zb_pair* pairs;
  size_t pair_count;
  /* Copied on `stream`. A name is an input's, or that of an output which leads to one. */
  const zb_named_tensor* initial;
  size_t initial_count;
  /* Carried outputs to list in zb_state_info. */
  const char* const* returns;
  size_t return_count;
  uint32_t flags;
  void* stream;
} zb_state_options;

/* Indexes into the session's inputs and outputs: those that a step needs, and those that it usually returns. */
typedef struct zb_state_info {
  size_t size;
  const size_t* inputs;
  size_t input_count;
  const size_t* outputs;
  size_t output_count;
} zb_state_info;

#define ZB_NO_AXIS INT32_MIN

typedef struct zb_batch_axis {
  const char* name; /* NULL for every value that has no entry of its own */
  int32_t axis;     /* negative to count from the last; ZB_NO_AXIS for a value that has no rows */
} zb_batch_axis;

/* The state keeps the session's model loaded. */
ZB_API zb_status zb_state_open(zb_session* session, const zb_state_options* options, zb_state** state);
ZB_API zb_status zb_state_clone(const zb_state* state, zb_state** clone);
/* NULL is ignored. */
ZB_API void zb_state_release(zb_state* state);
/* Valid as long as the state. */
ZB_API const zb_state_info* zb_state_describe(const zb_state* state);
/* As zb_session_run. An input that the state holds may be given too, for this step alone. */
ZB_API zb_status zb_state_step(zb_state* state, const zb_call* call);
/* A read-only tensor, perhaps with gaps between its rows, that no later step changes. */
ZB_API zb_status zb_state_get(const zb_state* state, const char* name, zb_tensor** value);
ZB_API zb_status zb_state_set(zb_state* state, const char* name, const zb_tensor* value, void* stream);
/* `rows` holds integers, which may repeat, or a boolean for each row. If it is on a GPU, the host waits for it.
 * Without `axes`, rows lie along the symbol that the model's inputs share. */
ZB_API zb_status zb_state_select_rows(zb_state* state, const zb_tensor* rows, const zb_batch_axis* axes,
                                      size_t axis_count, void* stream);
ZB_API zb_status zb_state_reset(zb_state* state);
/* The tokens in a decoder's cache. For other models, the steps taken. */
ZB_API zb_status zb_state_length(const zb_state* state, int64_t* length);
/* Both results are valid until this thread calls the same function again. */
ZB_API zb_status zb_state_held(const zb_state* state, const size_t** inputs, size_t* count);
ZB_API zb_status zb_state_explain(const zb_state* state, const char** text);

/* ---- Frames: pictures in someone else's memory, which are read afresh on each use ---- */

typedef struct zb_encoding {
  /* nv12, nv21, i420, yv12, p010, rgb, bgr, rgba, bgra, argb, abgr, grey, or rgb, bgr, rgba or bgra with _planar. */
  const char* format;
  const char* color_space; /* bt601, bt709 or bt2020 for YUV; else NULL */
  int32_t is_full_range;
} zb_encoding;

typedef struct zb_plane {
  void* data;
  int64_t pitch; /* bytes */
} zb_plane;

typedef struct zb_surface {
  size_t size;
  zb_encoding encoding;
  int64_t width;
  int64_t height;
  DLDevice device;
  /* With one plane given for several, the others follow it with no gap, after an even number of rows. */
  const zb_plane* planes;
  size_t plane_count;
  /* As in zb_memory. */
  zb_owner owner;
  uint32_t flags;
  void* stream;
} zb_surface;

/* The fields of an NvBufSurface. zerobind/deepstream.h fills them in. */
typedef struct zb_deepstream_picture {
  size_t size;
  uint32_t index;
  uint32_t filled;
  int32_t gpu;
  int32_t memory_type;
  int32_t layout;
  int32_t color_format;
  uint32_t width;
  uint32_t height;
  void* data;
  uint32_t plane_count;
  const uint32_t* offsets;
  const uint32_t* pitches;
  zb_owner owner;
  void* stream;
} zb_deepstream_picture;

typedef struct zb_frame_info {
  size_t size;
  int64_t width;
  int64_t height;
  const char* format;
  DLDevice device;
} zb_frame_info;

/* One tensor for the whole frame (HWC, CHW, or 3H/2 x W for YUV), or one for each plane. */
ZB_API zb_status zb_frame_from_tensors(const zb_encoding* encoding, const zb_tensor* const* tensors, size_t count,
                                       zb_frame** frame);
ZB_API zb_status zb_frame_from_planes(const zb_surface* surface, zb_frame** frame);
ZB_API zb_status zb_frame_from_deepstream(const zb_deepstream_picture* picture, zb_frame** frame);
/* What an NvBufSurfaceColorFormat stands for. */
ZB_API zb_status zb_deepstream_encoding(int32_t color_format, zb_encoding* encoding);
ZB_API zb_status zb_frame_crop(const zb_frame* frame, int64_t x, int64_t y, int64_t width, int64_t height,
                               zb_frame** crop);
/* NULL is ignored. */
ZB_API void zb_frame_release(zb_frame* frame);
/* Valid as long as the frame. */
ZB_API const zb_frame_info* zb_frame_describe(const zb_frame* frame);
/* Whether the GPU has finished reading the pixels, so that their memory may be reused. */
ZB_API zb_status zb_frame_is_read(const zb_frame* frame, int* is_read);
ZB_API zb_status zb_frame_wait_until_read(const zb_frame* frame);

/* ---- Preprocessing ---- */

#define ZB_PREPROCESS_ANTIALIAS 1U

/* Each value is (level * scale - mean) / deviation. NULL asks for the default, which is listed first. */
typedef struct zb_preprocess_options {
  size_t size;
  const char* device;
  int64_t width;
  int64_t height;
  const char* fit;      /* letterbox, stretch or cover */
  const char* channels; /* rgb, bgr or grey */
  const char* layout;   /* nchw or nhwc */
  const char* type;     /* float32, float16, bfloat16 or uint8 */
  uint32_t flags;
  const double* scale; /* 1/255, or 1 for uint8 */
  /* Each has one value, or one for each of the result's channels. */
  const double* mean;
  size_t mean_count;
  const double* deviation;
  size_t deviation_count;
  const double* fill; /* 114; a level */
  size_t fill_count;
} zb_preprocess_options;

/* The inputs of its calls, which have one output. They take any type of real number. */
#define ZB_INPUT_REGIONS 0U     /* optional: [batch, 4] as x1, y1, x2, y2, within a single frame */
#define ZB_INPUT_COORDINATES 1U /* boxes [..., 4] or points [..., 2] */

ZB_API zb_status zb_preprocess_open(const zb_preprocess_options* options, zb_preprocess** preprocess);
/* NULL is ignored. */
ZB_API void zb_preprocess_release(zb_preprocess* preprocess);
ZB_API const zb_model_info* zb_preprocess_info(const zb_preprocess* preprocess);
ZB_API zb_status zb_preprocess_run(zb_preprocess* preprocess, const zb_frame* const* frames, size_t count,
                                   const zb_call* call);
/* Maps coordinates from the result's pixels to the frames', as float32, or float64 if they are that. */
ZB_API zb_status zb_preprocess_to_source(zb_preprocess* preprocess, const zb_frame* const* frames, size_t count,
                                         const zb_call* call);

#ifdef __cplusplus
}
#endif

#endif
