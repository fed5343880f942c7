/* Runs a model that has one input of [4, 2] floats, and prints its first output: example MODEL [DEVICE] */
#include <stdio.h>
#include <stdlib.h>
#include <zerobind/zerobind.h>

static void check(zb_status status) {
  if (status == ZB_OK) return;
  fprintf(stderr, "%s\n", zb_last_error());
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  if (argc < 2) return EXIT_FAILURE;
  const zb_session_options options = {.size = sizeof options, .path = argv[1], .device = argc > 2 ? argv[2] : "cuda"};
  zb_session* session = NULL;
  check(zb_session_open(&options, &session));

  /* For memory that is on the GPU already, give its pointer with kDLCUDA, and set call.stream. */
  float values[] = {1, 2, 3, 4, 5, 6, 7, 8};
  int64_t shape[] = {4, 2};
  const DLTensor x = {.data = values, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 32, 1}, .shape = shape};
  const zb_input input = {.index = 0, .array = &x};
  zb_output output = {.index = 0};
  const zb_call call = {.size = sizeof call, .inputs = &input, .input_count = 1, .outputs = &output, .output_count = 1};
  check(zb_session_run(session, &call));
  zb_session_release(session);

  /* The result stays on the session's device until it is copied. */
  zb_tensor* on_host = NULL;
  check(zb_tensor_empty(x.device, x.dtype, output.shape, output.rank, NULL, &on_host));
  check(zb_tensor_copy(on_host, output.result, NULL));
  int64_t count = 1;
  for (int axis = 0; axis < output.rank; ++axis) count *= output.shape[axis];
  for (int64_t i = 0; i < count; ++i) printf("%g ", (double)((const float*)zb_tensor_array(on_host)->data)[i]);
  zb_tensor_release(on_host);
  zb_tensor_release(output.result);
  return EXIT_SUCCESS;
}
