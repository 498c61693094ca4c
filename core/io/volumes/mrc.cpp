#include "core/io/volumes/mrc.hpp"

#include <algorithm>
#include <cmath>

#include "core/image/visit_type.hpp"
#include "core/io/files/deflate.hpp"
#include "core/io/raw_array.hpp"
#include "core/io/volumes/mrc_header.hpp"

namespace gpuimg {
namespace {

bool is_gzipped(const std::filesystem::path& path) {
  return image_extension(path).ends_with(".gz");
}

// Viewers set their contrast by the header's statistics.
class HeaderStatistics {
 public:
  template <class Value>
  void add(const Value* values, Index count) {
    if (count_ == 0) shift_ = static_cast<float>(values[0]);
    count_ += static_cast<double>(count);
    Sums sums = sums_;  // A local copy cannot alias the values, so it stays in registers.
    const auto add_to = [&](Index lane, float value) {
      const double distance = value - shift_;
      sums.min[lane] = std::min(sums.min[lane], value);
      sums.max[lane] = std::max(sums.max[lane], value);
      sums.first[lane] += distance;
      sums.second[lane] += distance * distance;
    };
    Index i = 0;
    for (; i + lanes <= count; i += lanes) {
      for (Index lane = 0; lane < lanes; ++lane) add_to(lane, static_cast<float>(values[i + lane]));
    }
    for (; i < count; ++i) add_to(0, static_cast<float>(values[i]));
    sums_ = sums;
  }

  // Leaves them undetermined after a NaN or an infinity.
  void store_in(MrcHeader& header) const {
    double first = 0, second = 0;
    for (Index lane = 0; lane < lanes; ++lane) {
      first += sums_.first[lane] / count_;
      second += sums_.second[lane] / count_;
    }
    if (!std::isfinite(second)) return;
    header.min = std::ranges::min(sums_.min);
    header.max = std::ranges::max(sums_.max);
    header.mean = static_cast<float>(shift_ + first);
    header.rms = static_cast<float>(std::sqrt(std::max(second - first * first, 0.0)));
  }

 private:
  static constexpr Index lanes = 4;  // Independent sums, which the processor overlaps.
  struct Sums {
    std::array<float, lanes> min{INFINITY, INFINITY, INFINITY, INFINITY};
    std::array<float, lanes> max{-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    std::array<double, lanes> first{}, second{};
  };
  Sums sums_;
  double count_ = 0;
  double shift_ = 0;  // Sums around a value of the data do not cancel.
};

// Writes the header last, with the statistics of all that went by.
class MrcWriter final : public Writer {
 public:
  MrcWriter(std::unique_ptr<ByteSink> file, const ImageInfo& info, const RawLayout& layout,
            const MrcHeader& header)
      : file_(*file), values_(make_raw_writer(std::move(file), info, layout)), header_(header) {}

  ChannelLayout layout() const override { return values_->layout(); }

  void write(const Box& box, const Pixels& pixels) override {
    visit_type(pixels.type, [&](auto zero) {
      for (Index z = 0; z < pixels.extent.z; ++z) {
        statistics_.add(reinterpret_cast<const decltype(zero)*>(pixels.row(0, z, 0)),
                        pixels.extent.x * pixels.extent.y);
      }
    });
    values_->write(box, pixels);
  }

  void finish() override {
    statistics_.store_in(header_);
    write_mrc_header(file_, header_);
    values_->finish();
  }

 private:
  ByteSink& file_;  // Owned by `values_`.
  std::unique_ptr<Writer> values_;
  MrcHeader header_;
  HeaderStatistics statistics_;
};

}  // namespace

std::unique_ptr<Reader> open_mrc(const ReadRequest& request) {
  const auto& file = request.file;
  const bool packed = is_gzipped(request.path);
  const MrcContent content = read_mrc_header(*(packed ? make_inflating_source(file, 0, 0) : file));
  RawLayout layout = RawLayout::dense(content.info);
  layout.offset = content.data_offset;
  layout.big_endian = content.big_endian;
  const Index end = layout.offset + stored_bytes(content.info);
  if (!packed) require_data(*file, 0, end, request.warn);
  return make_raw_reader(packed ? make_inflating_source(file, 0, end, request.warn) : file,
                         content.info, layout);
}

std::unique_ptr<Writer> create_mrc(const WriteRequest& request) {
  const MrcHeader header = make_mrc_header(request.info, request.warn);
  RawLayout layout = RawLayout::dense(request.info);
  layout.offset = mrc_header_bytes;
  auto file = std::make_unique<OutputFile>(request.files.stage(request.path));
  if (!is_gzipped(request.path)) {
    return std::make_unique<MrcWriter>(std::move(file), request.info, layout, header);
  }
  // A stream starts with its header, before there are any statistics.
  auto sink = make_deflating_sink(std::move(file), 0, Wrapping::gzip,
                                  request.options.scratch_for(request.path));
  write_mrc_header(*sink, header);
  return make_raw_writer(std::move(sink), request.info, layout);
}

}  // namespace gpuimg
