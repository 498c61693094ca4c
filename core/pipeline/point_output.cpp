#include "core/pipeline/point_output.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <tuple>

#include "core/blame.hpp"
#include "core/cpu/convert_pixels.hpp"
#include "core/io/file.hpp"
#include "core/stopwatch.hpp"

namespace gpuimg {

PointOutput::PointOutput(JobContext& context, const ImageInfo& grey) : context_(context) {
  const std::string& path = context.job.output;
  if (path == standard_output || is_table_format(path)) {
    if (path != standard_output) table_ = blaming(path, [&] { return context.files.stage(path); });
    context.result.outputs.push_back(path);
  } else {
    volume_ = &context.start_output(grey, ResultKind::rescaled);
  }
}

void PointOutput::write(Points points) {
  if (volume_ != nullptr) return write_volume(std::move(points));
  const auto print = [&](const std::function<void(std::string_view)>& put) {
    print_points(points, context_.input(), context_.options.point_style, put);
  };
  const Stopwatch watch;
  blaming(context_.job.output, [&] {
    if (table_.empty()) {
      return print([](std::string_view text) {
        if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size())
          throw write_failure(errno);
      });
    }
    OutputFile file(table_);
    print([&](std::string_view text) { file.append(text); });
    file.close();
  });
  context_.result.ms.write += watch.ms();
}

void PointOutput::write_volume(Points points) {
  const auto row_of = [](const Point& point) {
    return std::tuple(point.frame, std::llround(point.z), std::llround(point.y));
  };
  // Where sub-voxel positions round to one voxel, the best comes last and stays.
  std::ranges::reverse(points);
  std::ranges::stable_sort(points, {}, row_of);
  const ImageInfo& image = volume_->image();
  auto next = points.begin();
  Index clipped = 0;
  for_each_slab(image, context_.host().limit(), 2, [&](const Slab& slab) {
    const PixelBuffer values(context_.host(), PixelType::f32, ChannelLayout::planar,
                             slab.extent(image.extent.x), 1);
    std::fill_n(values.pixels.data, values.pixels.bytes(), std::byte{});
    for (;
         next != points.end() && row_of(*next) < std::tuple(slab.frame, slab.z.end - 1, slab.y.end);
         ++next) {
      const auto [frame, z, y] = row_of(*next);
      auto* row =
          reinterpret_cast<float*>(values.pixels.row(0, z - slab.z.begin, y - slab.y.begin));
      row[std::llround(next->x)] = next->score;
    }
    const PixelBuffer out = volume_->make_buffer(slab, context_.host());
    clipped += convert_channel(values.pixels, 0, out.pixels, 0);
    volume_->write(slab, out.pixels);
  });
  warn_of_clipping(clipped, std::ssize(points), image.type, ResultKind::unchanged, context_.warn);
}

}  // namespace gpuimg
