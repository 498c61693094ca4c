#pragma once

#include <cuda_runtime.h>

#include <cstddef>

// The part of nvJPEG's binary interface that we call, the same in CUDA 12 and 13. Many toolkit
// installs lack its header, and a build made there must still use the library where it finds it.
namespace gpuimg::cuda::nvjpeg {

using Handle = void*;  // Of any of its opaque objects.
using Status = int;

inline constexpr Status success = 0, allocator_failure = 5;
inline constexpr int gpu_huffman_backend = 2;
inline constexpr unsigned interpolate_chroma = 1U << 5;
inline constexpr int luma_only = 2, interleaved_rgb = 5;
inline constexpr int chroma_420 = 2, no_chroma = 6;

struct Image {
  std::byte* channel[4]{};
  std::size_t pitch[4]{};
};

// The arguments of each function, under its name without the library's prefix.
#define GPUIMG_NVJPEG_FUNCTIONS(X)                                                  \
  X(CreateEx, int, void*, void*, unsigned, Handle*)                                 \
  X(DecoderCreate, Handle, int, Handle*)                                            \
  X(DecoderDestroy, Handle)                                                         \
  X(DecoderStateCreate, Handle, Handle, Handle*)                                    \
  X(JpegStateDestroy, Handle)                                                       \
  X(BufferPinnedCreate, Handle, void*, Handle*)                                     \
  X(BufferPinnedDestroy, Handle)                                                    \
  X(BufferDeviceCreate, Handle, void*, Handle*)                                     \
  X(BufferDeviceDestroy, Handle)                                                    \
  X(StateAttachPinnedBuffer, Handle, Handle)                                        \
  X(StateAttachDeviceBuffer, Handle, Handle)                                        \
  X(JpegStreamCreate, Handle, Handle*)                                              \
  X(JpegStreamDestroy, Handle)                                                      \
  X(JpegStreamParse, Handle, const std::byte*, std::size_t, int, int, Handle)       \
  X(JpegStreamGetFrameDimensions, Handle, unsigned*, unsigned*)                     \
  X(DecodeParamsCreate, Handle, Handle*)                                            \
  X(DecodeParamsDestroy, Handle)                                                    \
  X(DecodeParamsSetOutputFormat, Handle, int)                                       \
  X(DecoderJpegSupported, Handle, Handle, Handle, int*)                             \
  X(DecodeJpeg, Handle, Handle, Handle, Handle, Image*, Handle, cudaStream_t)       \
  X(EncoderStateCreate, Handle, Handle*, cudaStream_t)                              \
  X(EncoderStateDestroy, Handle)                                                    \
  X(EncoderParamsCreate, Handle, Handle*, cudaStream_t)                             \
  X(EncoderParamsDestroy, Handle)                                                   \
  X(EncoderParamsSetQuality, Handle, int, cudaStream_t)                             \
  X(EncoderParamsSetSamplingFactors, Handle, int, cudaStream_t)                     \
  X(EncodeImage, Handle, Handle, Handle, const Image*, int, int, int, cudaStream_t) \
  X(EncodeYUV, Handle, Handle, Handle, const Image*, int, int, int, cudaStream_t)   \
  X(EncodeRetrieveBitstream, Handle, Handle, std::byte*, std::size_t*, cudaStream_t)

struct Api {
#define GPUIMG_DECLARE(name, ...) Status (*name)(__VA_ARGS__) = nullptr;
  GPUIMG_NVJPEG_FUNCTIONS(GPUIMG_DECLARE)
#undef GPUIMG_DECLARE
};

}  // namespace gpuimg::cuda::nvjpeg
