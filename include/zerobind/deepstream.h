/* Frames from DeepStream. It is compiled against your own nvbufsurface.h, whose structs change size by release. */
#ifndef ZEROBIND_DEEPSTREAM_H
#define ZEROBIND_DEEPSTREAM_H

#include <nvbufsurface.h>
#include <zerobind/zerobind.h>

/* The picture at `index`, which is below surface->numFilled. `stream` is the one that fills the surface, and must
 * outlive the frame. Keep the surface until zb_frame_is_read, or let `owner` release it. */
static inline zb_status zb_frame_from_nvbufsurface(const NvBufSurface* surface, uint32_t index, void* stream,
                                                   zb_owner owner, zb_frame** frame) {
  zb_deepstream_picture picture = {sizeof picture, index, 0, 0, 0, 0, 0, 0, 0, NULL, 0, NULL, NULL, owner, stream};
  if (surface != NULL) picture.filled = surface->numFilled;
  if (index < picture.filled) {
    const NvBufSurfaceParams* params = &surface->surfaceList[index];
    picture.gpu = (int32_t)surface->gpuId;
    picture.memory_type = (int32_t)surface->memType;
    picture.layout = (int32_t)params->layout;
    picture.color_format = (int32_t)params->colorFormat;
    picture.width = params->width;
    picture.height = params->height;
    picture.data = params->dataPtr;
    picture.plane_count = params->planeParams.num_planes;
    picture.offsets = params->planeParams.offset;
    picture.pitches = params->planeParams.pitch;
  }
  return zb_frame_from_deepstream(&picture, frame);
}

#endif
