/* Stands in for DeepStream's header: the documented fields, at their documented offsets. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint32_t num_planes;
  uint32_t width[4], height[4], pitch[4], offset[4], psize[4], bytesPerPix[4];
  void* reserved[16];
} NvBufSurfacePlaneParams;

typedef struct {
  uint32_t width, height, pitch;
  int colorFormat, layout;
  uint64_t bufferDesc;
  uint32_t dataSize;
  void* dataPtr;
  NvBufSurfacePlaneParams planeParams;
  char differs_by_release[136];
} NvBufSurfaceParams;

typedef struct {
  uint32_t gpuId, batchSize, numFilled;
  bool isContiguous;
  int memType;
  NvBufSurfaceParams* surfaceList;
} NvBufSurface;
