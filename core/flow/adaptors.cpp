#include "core/flow/adaptors.hpp"

#include <algorithm>
#include <utility>

namespace gpuimg {
namespace {

// Whole planes are lent. Anything less is copied, since kernels count on a volume's layout.
Volume part_of(Backend& backend, View<float> view, const Box& part) {
  const View<float> values = view.crop(part);
  return values.extent.x == view.extent.x && values.extent.y == view.extent.y
             ? Volume{{}, values}
             : backend.copy_of(values);
}

}  // namespace

Cost Grey::cost(const Demand& demand) const {
  Cost cost = input_.cost(demand);
  if (!mixes()) return cost;
  const Index colours = 3 * Grid<float>::bytes(demand.extent());
  cost.peak += colours;
  cost.compute_ms *= 3;
  return cost.then(volume_bytes(demand.extent()), colours - cost.result, 0);
}

Volume Grey::read(const Box& box, Index /*channel*/) {
  if (!mixes()) return input_.read(box, channel_);
  Backend& backend = work_.backend;
  const PixelBuffer colours(backend.memory(), PixelType::f32, ChannelLayout::planar, box.extent(),
                            3);
  for (Index channel = 0; channel < 3; ++channel)
    backend.pack(input_.read(box, channel).view, colours.pixels, channel);
  Volume grey = backend.make_volume(box.extent());
  backend.unpack(colours.pixels, luma, grey.view);
  return grey;
}

Images::Images(Workspace& work, Source& input, bool per_plane, Index frames)
    : Source(input.info()), work_(work), input_(input), planes_(per_plane ? info_.extent.z : 1) {
  info_.extent.z /= planes_;
  info_.frames = frames * planes_;
}

Box Images::place(const Box& box) const {
  if (planes_ == 1) return box;
  const Index z = box.frame % planes_;
  return {box.x,
          box.y,
          {z, z + std::min(box.frames, planes_)},
          box.frame / planes_,
          ceil_div(box.frames, planes_)};
}

Demand Images::demand_on_input(const Demand& demand) const {
  Demand wanted = demand;
  wanted.block.z *= std::min(demand.frames, planes_);
  wanted.frames = std::max<Index>(demand.frames / planes_, 1);
  return wanted;
}

Range Images::group(const Demand& demand, Index image) const {
  const bool is_within_frame = demand.frames < planes_;
  const Index size = is_within_frame ? demand.frames : demand.frames / planes_ * planes_;
  const Range within = is_within_frame ? Range{0, planes_}.moved_by(image / planes_ * planes_)
                                       : Range{0, info_.frames};
  return Range{0, size}.moved_by(image - (image - within.begin) % size).shared_with(within);
}

Box Images::group_of(Index image) const {
  const Range images = group(lending_.value(), image);
  Box box = Box::whole(info_.extent, images.begin);
  box.frames = images.size();
  return box;
}

Cost Images::cost(const Demand& demand) const {
  Cost cost = input_.cost(demand_on_input(demand));
  if (!lends(demand)) return cost;
  cost.held += cost.result;
  cost.peak -= std::exchange(cost.result, 0);
  return cost;
}

void Images::expect(const Demand& demand, std::vector<Box> boxes) {
  const bool will_lend = !boxes.empty() && lends(demand);
  if (will_lend && lending_ == demand) return;
  held_ = {};
  lending_.reset();
  if (will_lend) {
    // All later images are named too, so that they are read ahead.
    lending_ = demand;
    boxes = {group_of(boxes.front().frame)};
    while (boxes.back().frame + boxes.back().frames < info_.frames)
      boxes.push_back(group_of(boxes.back().frame + boxes.back().frames));
  }
  for (Box& box : boxes) box = place(box);
  input_.expect(demand_on_input(demand), std::move(boxes));
}

Volume Images::read(const Box& box, Index channel) {
  if (!lending_) return input_.read(place(box), channel);
  if (const Box wanted = group_of(box.frame); held_.view.data == nullptr || wanted != group_) {
    held_ = {};
    held_ = input_.read(place(wanted), channel);
    group_ = wanted;
  }
  return part_of(work_.backend, held_.view,
                 box.moved_by({0, 0, (box.frame - group_.frame) * info_.extent.z}));
}

KeptFrame::KeptFrame(Workspace& work, Source& input)
    : Source(input.info()), work_(work), input_(input) {
  const Cost cost = input.cost({info_.extent});
  fits_ = cost.parked == 0 && 2 * (cost.peak + cost.held) <= work.budget.back_end &&
          2 * cost.host <= work.budget.host &&
          4 * volume_bytes(info_.extent) <= work.budget.back_end;
  const bool is_dear =
      cost.compute_ms > 0 || input.cost({.block = {}, .order = Order::overlapping}).parked > 0;
  if (fits_ || !is_dear) return;
  making_ = work.plan(info_.extent, 1, [&](const Demand& demand) {
    const Index bytes = volume_bytes(demand.block);
    return input.cost(demand).then(bytes, 0, 0) +
           Cost{.host = work.is_host ? 0 : bytes,
                .overhead_ms = work.runs_ms(count_runs(demand.block, info_.extent))};
  });
}

void KeptFrame::keep() {
  if (making_) {
    Backend& backend = work_.backend;
    work_.scratch.set_spare_memory(0);  // The memory is for the plans that read it.
    parked_.emplace(work_.scratch, ImageInfo{.extent = info_.extent, .type = PixelType::f32});
    work_.scratch.set_spare_memory(making_->spare_bytes);
    input_.expect(making_->demand, making_->boxes(1));
    for (const Box& box : making_->boxes(1)) {
      const Volume values = input_.read(box, 0);
      const PixelBuffer dense(backend.memory(), PixelType::f32, ChannelLayout::planar, box.extent(),
                              1);
      backend.pack(values.view, dense.pixels, 0);
      work_.clock.time(&StageTimes::download,
                       [&] { parked_->save(backend, box, dense.pixels.data); });
    }
    input_.expect({}, {});
  }
  if (!fits_) return;
  const Box whole = Box::whole(info_.extent);
  input_.expect({info_.extent}, {whole});
  kept_ = input_.read(whole, 0);
  if (!kept_.memory) kept_ = work_.backend.copy_of(kept_.view);
  input_.expect({}, {});
}

Cost KeptFrame::cost(const Demand& demand) const {
  Cost cost = input_.cost(demand);
  if (making_) {
    const Index bytes = volume_bytes(demand.block);
    const Cost loading{.peak = 2 * bytes,
                       .result = bytes,
                       .host = work_.is_host ? 0 : bytes,
                       .copy_ms = work_.copy_ms(bytes),
                       .overhead_ms = work_.runs_ms(count_runs(demand.block, info_.extent))};
    if (info_.frames == 1) cost = loading;
    cost.peak = std::max(cost.peak, loading.peak);
    cost.host = std::max(cost.host, loading.host);
    cost.parked = std::max(cost.parked, making_->disk_bytes()) + Grid<float>::bytes(info_.extent);
  }
  if (!fits_) return cost;
  if (info_.frames == 1) {
    const Index part = demand.block == info_.extent && demand.order == Order::tiled
                           ? 0
                           : volume_bytes(demand.block);
    cost = {.peak = part, .result = part, .compute_ms = cost.compute_ms};
  }
  cost.held += volume_bytes(info_.extent);
  return cost;
}

void KeptFrame::expect(const Demand& demand, std::vector<Box> boxes) {
  std::erase_if(boxes, [&](const Box& box) { return holds(box); });
  input_.expect(demand, std::move(boxes));
}

Volume KeptFrame::read(const Box& box, Index channel) {
  if (!holds(box)) return input_.read(box, channel);
  if (fits_) return part_of(work_.backend, kept_.view, box);
  const PixelBuffer dense(work_.backend.memory(), PixelType::f32, ChannelLayout::planar,
                          box.extent(), 1);
  Volume values = work_.backend.make_volume(box.extent());
  work_.clock.time(&StageTimes::upload, [&] {
    parked_.value().load(work_.backend, box, dense.pixels.data);
    work_.backend.unpack(dense.pixels, 0, values.view);
  });
  return values;
}

}  // namespace gpuimg
