#include "core/flow/file_source.hpp"

#include "core/base/parallel.hpp"
#include "core/io/box_io.hpp"

namespace gpuimg {

FileSource::FileSource(Workspace& work, std::string path, Reader& reader, ImageInfo info,
                       Index first_channel)
    : Source(std::move(info)),
      work_(work),
      path_(std::move(path)),
      reader_(reader),
      first_channel_(first_channel) {}

Cost FileSource::cost_of_taking(const Demand& demand) const {
  const ImageInfo& file = reader_.info();
  const Index bytes = demand.extent().voxels() * file.voxel_bytes();
  const Cost cost{.peak = bytes,
                  .result = bytes,
                  .held = demand.overlaps_stages ? bytes : 0,
                  .host = work_.is_host ? 0 : bytes,
                  .copy_ms = work_.copy_ms(bytes),
                  .overhead_ms = file.chunks.bytes > 0
                                     ? 0
                                     : work_.runs_ms(count_runs(demand.block, file.extent))};
  if (file.chunks.bytes > 0) return cost + cost_of_decoding(demand, bytes);
  return ReadWindow::is_needed(reader_, demand) ? cost + ReadWindow::cost(work_, file, demand)
                                                : cost;
}

// Each chunk that a block touches is decoded whole.
Cost FileSource::cost_of_decoding(const Demand& demand, Index bytes) const {
  const ImageInfo& file = reader_.info();
  constexpr double ms_per_byte = 8e-7;  // On the host, whichever back end computes.
  Extent touched = demand.block;
  for (int axis = 0; axis < 3; ++axis) {
    const Index chunk = file.chunks.extent[axis];
    if (demand.order != Order::tiled || touched[axis] % chunk != 0)
      touched[axis] = std::min(touched[axis] + chunk - 1, file.extent[axis]);
  }
  return {.host = std::clamp(bytes, 2 * file.chunks.bytes, 256 * file.chunks.bytes),
          .copy_ms = ms_per_byte * real(touched.voxels() * demand.frames * file.voxel_bytes())};
}

Cost FileSource::cost(const Demand& demand) const {
  Cost cost = cost_of_taking(demand);
  if (info_.channels > 1) cost.held += std::exchange(cost.peak, 0);
  cost.result = cost.peak;
  if (work_.jpeg != nullptr) cost.held += info_.extent.voxels() * reader_.info().voxel_bytes();
  return cost.then(volume_bytes(demand.extent()), 0, 0);
}

void FileSource::expect(const Demand& demand, std::vector<Box> boxes) {
  stop_reading();
  current_.reset();
  // A window that holds a whole frame serves the next pass too.
  if (boxes.empty() || demand != demand_) window_.reset();
  demand_ = demand;
  boxes_ = std::move(boxes);
  taken_ = 0;
}

Volume FileSource::read(const Box& box, Index channel) {
  Pixels stored;
  if (is_decoded()) {
    stored = decoded_->pixels;
    stored.data = stored.at(0, box.corner());
  } else {
    if (!current_ || current_->first != box) {
      current_.reset();
      current_.emplace(box, take(box));
    }
    stored = current_->second.pixels;
  }
  Volume volume = work_.backend.make_volume(box.extent());
  work_.clock.time(&StageTimes::upload, [&] {
    work_.backend.unpack(stored, channel == luma ? luma : first_channel_ + channel, volume.view);
  });
  if (channel == luma || channel + 1 == info_.channels) current_.reset();
  return volume;
}

PixelBuffer FileSource::take(const Box& box) {
  std::optional<Block> block;
  work_.clock.time(nullptr, [&] {
    if (!next_ || next_->box != box) {
      stop_reading();
      start_reading(box, {});
    }
    reading_.get();
    block = std::exchange(next_, std::nullopt);
    if (block->on_device) block->on_host.reset();
    note_progress(box);
    // The pieces of a wrapping block are asked for again with each channel.
    if (demand_.overlaps_stages && demand_.order != Order::wrapping && taken_ < boxes_.size())
      start_reading(boxes_[taken_], demand_);
  });
  return std::move(block->on_device ? *block->on_device : *block->on_host);
}

void FileSource::start_reading(const Box& box, const Demand& demand) {
  const ImageInfo& file = reader_.info();
  const Index room = demand_.extent().voxels();
  if (!window_ && !boxes_.empty() && ReadWindow::is_needed(reader_, demand_))
    window_.emplace(work_, reader_, demand_);
  Block block{box, std::exchange(first_frame, std::nullopt)};
  const bool is_read = block.on_host && box == Box::whole(file.extent);
  if (!is_read)
    block.on_host.emplace(work_.backend.host_memory(), file.type, reader_.layout(), box.extent(),
                          file.channels, room);
  if (!work_.is_host) block.on_device.emplace(work_.backend.memory(), block.on_host->pixels, room);
  work_.backend.wait();  // Kernels may still use what the pool has handed out.
  next_ = std::move(block);
  reading_ = Workspace::start(demand, [this, is_read] {
    const Block& block = *next_;
    const Pixels& pixels = block.on_host->pixels;
    const auto wait = [&] {
      if (block.on_device)
        work_.clock.time_beside(&StageTimes::upload, [&] { work_.backend.wait_for_copies(); });
    };
    try {
      for (const Box& layer : is_read ? std::vector{block.box} : layers_of(block))
        bring(block, layer, is_read);
      if (watch) watch(block.box.one_frame(0), pixels.planes(block.box.planes_of_frame(0)));
    } catch (...) {
      wait();  // The block's memory goes back to its pool.
      throw;
    }
    wait();
  });
}

// A large block is read in layers, so that each is on its way to the device while the next is read.
std::vector<Box> FileSource::layers_of(const Block& block) const {
  constexpr Index least_bytes = Index{48} << 20;
  const Pixels& pixels = block.on_host->pixels;
  if (!block.on_device || window_ || block.box.frames > 1 || pixels.channels != pixels.step() ||
      pixels.bytes() < 2 * least_bytes)
    return {block.box};
  // Some formats give each thread a plane, and no chunk should be decoded twice.
  const Chunks& chunks = reader_.info().chunks;
  const Index depth = round_up(std::max<Index>(least_bytes / pixels.plane_bytes(), thread_count()),
                               chunks.extent.z);
  std::vector<Box> layers;
  for (Index z = block.box.z.begin - (block.box.z.begin + chunks.skipped_planes) % depth;
       z < block.box.z.end; z += depth)
    layers.emplace_back(block.box).z = block.box.z.shared_with({z, z + depth});
  return layers;
}

void FileSource::bring(const Block& block, const Box& layer, bool is_read) {
  const Pixels& all = block.on_host->pixels;
  const Pixels pixels = layer == block.box ? all : all.planes(layer.z.moved_by(-block.box.z.begin));
  if (!is_read) {
    work_.clock.time_beside(&StageTimes::read, [&] {
      blaming(path_,
              [&] { window_ ? window_->read(layer, pixels) : read_box(reader_, layer, pixels); });
    });
  }
  if (!block.on_device) return;
  work_.clock.time_beside(&StageTimes::upload, [&] {
    work_.backend.copy_in_background(
        pixels.data, block.on_device->pixels.data + (pixels.data - all.data), pixels.bytes());
  });
}

void FileSource::stop_reading() {
  reading_ = {};
  next_.reset();
}

void FileSource::note_progress(const Box& box) {
  const auto found = std::find(boxes_.begin() + static_cast<Index>(taken_), boxes_.end(), box);
  if (found == boxes_.end()) return;
  taken_ = found + 1 - boxes_.begin();
  if (!progress) return;
  const Extent whole = info_.extent;
  const Range rows{rows_spanned(boxes_.front(), whole).begin,
                   rows_spanned(boxes_.back(), whole).end};
  const double share = static_cast<double>(taken_) / static_cast<double>(boxes_.size());
  progress((real(rows.begin) + share * real(rows.size())) / real(whole.rows() * info_.frames));
}

bool FileSource::is_decoded() {
  if (work_.jpeg == nullptr || std::exchange(has_tried_codec_, true)) return decoded_.has_value();
  const CodedJpeg* coded = nullptr;
  work_.clock.time(&StageTimes::read,
                   [&] { coded = blaming(path_, [&] { return reader_.coded_jpeg(); }); });
  if (coded == nullptr) return false;
  const ImageInfo& file = reader_.info();
  PixelBuffer picture(work_.backend.memory(), file.type, reader_.layout(), file.extent,
                      file.channels);
  work_.clock.time(&StageTimes::upload, [&] {
    if (work_.jpeg->decode(*coded, picture.pixels)) decoded_ = std::move(picture);
  });
  if (!decoded_ || !watch) return decoded_.has_value();
  work_.clock.time(&StageTimes::download, [&] {
    const PixelBuffer copy(work_.backend.host_memory(), decoded_->pixels);
    work_.backend.download(decoded_->pixels.data, copy.pixels.data, copy.pixels.bytes());
    watch(Box::whole(file.extent), copy.pixels);
  });
  return true;
}

}  // namespace gpuimg
