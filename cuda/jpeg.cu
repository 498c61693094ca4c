#include "cuda/jpeg.cuh"

#include <map>
#include <mutex>
#include <optional>

#include "core/backend/jpeg_check.hpp"
#include "cuda/nvjpeg_api.cuh"
#include "cuda/toolkit_library.hpp"

namespace gpuimg::cuda {
namespace {

using nvjpeg::Handle;
using Object = std::unique_ptr<void, std::function<nvjpeg::Status(Handle)>>;

struct Declined {};

void require(nvjpeg::Status status) {
  if (status == nvjpeg::success) return;
  // The job then goes again alone. Only if that fails too does libjpeg take it, in blocks.
  if (const cudaError_t cause = cudaGetLastError();
      status == nvjpeg::allocator_failure || cause == cudaErrorMemoryAllocation) {
    check(cudaErrorMemoryAllocation, "nvJPEG");
  }
  throw Declined{};
}

std::optional<nvjpeg::Api> load_api() {
  void* library = open_toolkit_library("libnvjpeg.so." + std::to_string(CUDART_VERSION / 1000));
  if (library == nullptr) return std::nullopt;
  nvjpeg::Api api;
#define GPUIMG_FIND(name, ...)                                                     \
  api.name = reinterpret_cast<decltype(api.name)>(dlsym(library, "nvjpeg" #name)); \
  if (api.name == nullptr) return std::nullopt;
  GPUIMG_NVJPEG_FUNCTIONS(GPUIMG_FIND)
#undef GPUIMG_FIND
  return api;
}

// The library's handle is slow to make and thread-safe, so each GPU has one until the process ends.
Handle shared_handle(const nvjpeg::Api& api, int device) {
  static std::mutex mutex;
  static std::map<int, Handle> handles;
  const std::scoped_lock lock(mutex);
  if (!handles.contains(device)) {
    Handle made = nullptr;
    require(api.CreateEx(nvjpeg::gpu_huffman_backend, nullptr, nullptr, nvjpeg::interpolate_chroma,
                         &made));
    handles[device] = made;
  }
  return handles[device];
}

template <class Create>
Object make(nvjpeg::Status (*destroy)(Handle), const Create& create) {
  Handle made = nullptr;
  require(create(&made));
  return {made, destroy};
}

nvjpeg::Image image_of(const Pixels& pixels) {
  return {{pixels.data}, {static_cast<std::size_t>(pixels.row_bytes())}};
}

// Not the chip's own JPEG engine, which few have. It is slower to start, and it takes one picture
// at a time (6 ms for 12 Mpx) unless it is given a batch.
struct Decoder {
  Object decoder, pinned, on_device, state, stream, options;

  Decoder(const nvjpeg::Api& api, Handle library)
      : decoder(make(api.DecoderDestroy,
                     [&](Handle* out) {
                       return api.DecoderCreate(library, nvjpeg::gpu_huffman_backend, out);
                     })),
        pinned(make(api.BufferPinnedDestroy,
                    [&](Handle* out) { return api.BufferPinnedCreate(library, nullptr, out); })),
        on_device(make(api.BufferDeviceDestroy,
                       [&](Handle* out) { return api.BufferDeviceCreate(library, nullptr, out); })),
        state(
            make(api.JpegStateDestroy,
                 [&](Handle* out) { return api.DecoderStateCreate(library, decoder.get(), out); })),
        stream(make(api.JpegStreamDestroy, std::bind_front(api.JpegStreamCreate, library))),
        options(make(api.DecodeParamsDestroy, std::bind_front(api.DecodeParamsCreate, library))) {
    require(api.StateAttachPinnedBuffer(state.get(), pinned.get()));
    require(api.StateAttachDeviceBuffer(state.get(), on_device.get()));
  }
};

struct Encoder {
  Object state, options;

  Encoder(const nvjpeg::Api& api, Handle library, cudaStream_t stream)
      : state(make(api.EncoderStateDestroy,
                   [&](Handle* out) { return api.EncoderStateCreate(library, out, stream); })),
        options(make(api.EncoderParamsDestroy,
                     [&](Handle* out) { return api.EncoderParamsCreate(library, out, stream); })) {}
};

constexpr int walkers = 128;

__global__ void walk_kernel(HuffmanWalk walk, Index pieces) {
  const Index piece = Index{blockIdx.x} * walkers + threadIdx.x;
  if (piece < pieces) walk(piece);
}

class NvJpeg final : public JpegCodec {
 public:
  NvJpeg(const nvjpeg::Api& api, Backend& backend, Device& device)
      : api_(api),
        device_(device),
        check_(backend, [&device](const HuffmanWalk& walk, Index pieces) {
          device.launch(walk_kernel, ceil_div(pieces, walkers), walkers, 0, walk, pieces);
        }) {}

  std::string_view name() const override { return "nvjpeg"; }

  bool decode(const CodedJpeg& jpeg, const Pixels& out) override {
    const auto stream = std::as_bytes(std::span(check_.sound_part(jpeg)));
    if (stream.empty()) return false;
    try {
      const Handle library = shared_handle(api_, device_.index());
      if (!decoder_) decoder_.emplace(api_, library);
      const Handle parsed = decoder_->stream.get(), options = decoder_->options.get();
      require(api_.JpegStreamParse(library, stream.data(), stream.size(), 0, 0, parsed));
      require(api_.DecodeParamsSetOutputFormat(
          options, out.channels == 1 ? nvjpeg::luma_only : nvjpeg::interleaved_rgb));
      unsigned width = 0, height = 0;
      require(api_.JpegStreamGetFrameDimensions(parsed, &width, &height));
      int refusal = 0;
      require(api_.DecoderJpegSupported(decoder_->decoder.get(), parsed, options, &refusal));
      if (refusal != 0 || out.extent != Extent{width, height}) return false;
      nvjpeg::Image image = image_of(out);
      require(api_.DecodeJpeg(library, decoder_->decoder.get(), decoder_->state.get(), parsed,
                              &image, options, device_.stream()));
      device_.wait();
      return true;
    } catch (const Declined&) {
      decoder_.reset();
      return false;
    }
  }

  std::span<const std::byte> encode(const Pixels& pixels, int quality) override {
    try {
      const Handle library = shared_handle(api_, device_.index());
      const cudaStream_t stream = device_.stream();
      if (!encoder_) encoder_.emplace(api_, library, stream);
      const Handle state = encoder_->state.get(), options = encoder_->options.get();
      const bool is_grey = pixels.channels == 1;
      require(api_.EncoderParamsSetQuality(options, quality, stream));
      require(api_.EncoderParamsSetSamplingFactors(
          options, is_grey ? nvjpeg::no_chroma : nvjpeg::chroma_420, stream));
      const nvjpeg::Image image = image_of(pixels);
      require((is_grey ? api_.EncodeYUV : api_.EncodeImage)(
          library, state, options, &image, is_grey ? nvjpeg::no_chroma : nvjpeg::interleaved_rgb,
          static_cast<int>(pixels.extent.x), static_cast<int>(pixels.extent.y), stream));
      std::size_t length = 0;
      require(api_.EncodeRetrieveBitstream(library, state, nullptr, &length, stream));
      device_.wait();
      encoded_.resize(std::max(encoded_.size(), length));
      require(api_.EncodeRetrieveBitstream(library, state, encoded_.data(), &length, stream));
      device_.wait();
      return {encoded_.data(), length};
    } catch (const Declined&) {
      encoder_.reset();
      return {};
    }
  }

 private:
  const nvjpeg::Api& api_;
  Device& device_;
  JpegCheck check_;
  std::optional<Decoder> decoder_;
  std::optional<Encoder> encoder_;
  std::vector<std::byte> encoded_;
};

}  // namespace

std::unique_ptr<JpegCodec> make_jpeg_codec(Backend& backend, Device& device) {
  static const std::optional<nvjpeg::Api> api = load_api();
  return api ? std::make_unique<NvJpeg>(*api, backend, device) : nullptr;
}

}  // namespace gpuimg::cuda
