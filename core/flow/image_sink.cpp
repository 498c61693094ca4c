#include "core/flow/image_sink.hpp"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <span>
#include <utility>

#include "core/io/slices.hpp"

namespace gpuimg {

ImageSink::ImageSink(Workspace& work, ImageInfo image, Target target)
    : work_(work), image_(std::move(image)), target_(std::move(target)) {
  if (target_.path.empty()) return;
  blaming(target_.path, [&] {
    if (!target_.as_slices) require_writable(target_.path, image_);
    takes_any_box_ = !target_.as_slices && takes_any_box(target_.path, target_.options);
    is_store_ = is_store(target_.path);
    grain_ = write_grain(target_.path, image_, target_.options);
  });
}

bool ImageSink::needs_window(Extent block) const {
  return !takes_any_box_ && !is_contiguous(block, image_.extent);
}

Cost ImageSink::cost(const Demand& demand, const Cost& made) const {
  constexpr Index reads_in_a_write = 10;  // Short writes to one file take turns.
  const Index bytes = demand.extent().voxels() * image_.voxel_bytes();
  Cost cost = made + Cost{.held = demand.overlaps_stages ? bytes : 0,
                          .host = work_.is_host ? 0 : bytes,
                          .copy_ms = work_.copy_ms(2 * bytes),
                          .overhead_ms = work_.runs_ms(reads_in_a_write *
                                                       count_runs(demand.block, image_.extent))};
  // The block's room is taken when its first channel has been made.
  cost.peak = std::max(made.peak, (image_.channels > 1 ? made.peak : made.result) + bytes);
  cost.compute_ms *= real(image_.channels);
  if (is_store_) {
    // Its pyramid and its chunks on their way. No write is short.
    cost.overhead_ms = made.overhead_ms;
    return cost + Cost{.host = bytes, .copy_ms = work_.copy_ms(bytes)};
  }
  return needs_window(demand.block) ? cost + WriteWindow::cost(work_, image_, demand.block) : cost;
}

Plan ImageSink::plan_for(const Source& source) const {
  return work_.plan(
      source.info().extent, place ? 1 : image_.frames,
      [&](const Demand& demand) { return cost(demand, source.cost(demand)); }, Cuts::any, grain_);
}

void ImageSink::create_file(StagedFiles& files, const std::filesystem::path& workshop) {
  target_.options.workshop = workshop;
  if (target_.path.empty()) return;
  const auto create = target_.as_slices ? create_slices : create_writer;
  writing([&] { writer_ = create(target_.path, image_, target_.options, files, work_.warn); });
  encoder_ = writer_->codec();
}

Index ImageSink::pull(Source& source, const Plan& plan, const Inspect& inspect) {
  const Index clipped =
      pull(source, plan, plan.boxes(place ? source.info().frames : image_.frames), inspect);
  finish();
  return clipped;
}

Index ImageSink::pull(Source& source, const Plan& plan, const std::vector<Box>& boxes,
                      const Inspect& inspect) {
  work_.scratch.set_spare_memory(plan.spare_bytes);
  source.expect(plan.demand, boxes);
  start(plan.demand);
  Index clipped = 0;
  for (const Box& box : boxes) {
    std::optional<PixelBuffer> packed;
    for (Index channel = 0; channel < image_.channels; ++channel) {
      const Volume values = source.read(box, channel);
      if (inspect) inspect(box, channel, values.view);
      if (!packed) packed = blank(box);
      work_.clock.time(&StageTimes::download, [&] {
        clipped += work_.backend.pack(values.view, packed->pixels, channel);
      });
    }
    put(place ? place(box) : box, std::move(*packed));
  }
  source.expect({}, {});
  flush();
  return clipped;
}

void ImageSink::start(const Demand& demand) {
  demand_ = demand;
  if (needs_window(demand.block)) window_.emplace(work_, image_, *writer_, demand.block);
}

PixelBuffer ImageSink::blank(const Box& box) {
  return {work_.backend.memory(), image_.type,     layout(),
          box.extent(),           image_.channels, demand_.extent().voxels()};
}

void ImageSink::put(const Box& box, PixelBuffer pixels) {
  if (writing_.valid()) writing_.get();
  const bool is_encoded = encode(box, pixels.pixels);
  if (is_encoded && !watch) return;
  if (!work_.is_host)
    on_host_.emplace(work_.backend.host_memory(), pixels.pixels, demand_.extent().voxels());
  made_ = std::move(pixels);
  work_.backend.wait();
  writing_ = Workspace::start(demand_, [this, box, is_encoded] {
    if (on_host_) {
      work_.clock.time_beside(&StageTimes::download, [&] {
        work_.backend.copy_in_background(made_->pixels.data, on_host_->pixels.data,
                                         made_->pixels.bytes());
        work_.backend.wait_for_copies();
      });
      made_ = std::exchange(on_host_, std::nullopt);
    }
    for (Index i = 0; i < box.frames; ++i) {
      const Pixels frame = made_->pixels.planes(box.planes_of_frame(i));
      if (watch) watch(box.one_frame(i), frame);
      if (writer_ && !is_encoded) write(box.one_frame(i), frame);
    }
    made_.reset();
    std::string receipt = writer_ ? writer_->take_receipt() : "";
    if (written) written(box, std::move(receipt));
  });
  if (!demand_.overlaps_stages) writing_.get();
}

void ImageSink::flush() {
  if (writing_.valid()) writing_.get();
}

void ImageSink::finish() {
  flush();
  window_.reset();
  if (writer_) writing([&] { writer_->finish(); });
}

bool ImageSink::encode(const Box& box, const Pixels& pixels) {
  if (work_.jpeg == nullptr || !writer_ || !writer_->takes_jpeg_stream() ||
      box != Box::whole(image_.extent))
    return false;
  std::span<const std::byte> stream;
  work_.clock.time(&StageTimes::download,
                   [&] { stream = work_.jpeg->encode(pixels, target_.options.quality); });
  if (stream.empty()) return false;
  encoder_ = work_.jpeg->name();
  writing([&] { writer_->write_jpeg_stream(stream); });
  return true;
}

void ImageSink::write(const Box& box, const Pixels& pixels) {
  writing([&] { window_ ? window_->write(box, pixels) : writer_->write(box, pixels); });
}

void ImageSink::writing(const std::function<void()>& work) {
  work_.clock.time_beside(&StageTimes::write, [&] { blaming(target_.path, work); });
}

std::vector<std::string> ImageSink::files(const StagedFiles& staged) const {
  if (!writer_) return {};
  if (target_.as_slices) return {std::filesystem::path(target_.path).parent_path()};
  std::vector<std::string> names;
  for (const auto& file : files_written_for(target_.path)) {
    if (std::ranges::count(staged.files(), file, &StagedFiles::File::target) > 0)
      names.push_back(file);
  }
  return names;
}

}  // namespace gpuimg
