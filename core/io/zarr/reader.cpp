#include <fmt/core.h>

#include <cstring>

#include "core/io/header_text.hpp"
#include "core/io/zarr/ome.hpp"
#include "core/io/zarr/zarr.hpp"

namespace gpuimg {
namespace {

class ZarrReader final : public Reader {
 public:
  ZarrReader(ZarrImage image, const ReadOptions& options)
      : info_(std::move(image.info)),
        wanted_(options.wanted_channels ? options.wanted_channels(info_)
                                        : Range{0, info_.channels}),
        chunks_(std::move(image.array), options.bytes_read) {}

  const ImageInfo& info() const override { return info_; }
  ChannelLayout layout() const override { return ChannelLayout::planar; }
  bool is_random_access() const override { return true; }

  void read(const Box& box, const Pixels& out) override {
    chunks_.read(box, wanted_, out);
    for (Index channel = 0; channel < out.channels; ++channel) {
      for (Index z = 0; z < out.extent.z && !wanted_.holds(channel); ++z)
        std::memset(out.row(channel, z, 0), 0, out.plane_bytes());
    }
  }

 private:
  ImageInfo info_;
  Range wanted_;
  ChunkReader chunks_;
};

}  // namespace

std::unique_ptr<Reader> open_zarr(const ReadRequest& request) {
  try {
    return std::make_unique<ZarrReader>(
        find_zarr_image(request.path, request.options, request.warn), request.options);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    throw damaged_file(
        fmt::format("its metadata are damaged ({})", excerpt(cause.substr(cause.find("] ") + 2))));
  }
}

}  // namespace gpuimg
