#include "core/ops/fourier/fourier_filter.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <limits>

namespace gpuimg {

void ColumnStore::save(Range columns, const Box& rows, const Frequency* values) {
  work_.clock.time(&StageTimes::download, [&] {
    values_.save(work_.backend, {rows.y, rows.z, columns}, values);
  });
}

void ColumnStore::save_from_host(Range columns, const Box& rows, const Frequency* values) {
  const Box box{rows.y, rows.z, columns};
  values_.write(box, Pixels::dense(reinterpret_cast<std::byte*>(const_cast<Frequency*>(values)),
                                   PixelType::f64, ChannelLayout::planar, box.extent(), 1));
}

void ColumnStore::load(Range columns, const Box& rows, Frequency* values) {
  work_.clock.time(&StageTimes::upload, [&] {
    values_.load(work_.backend, {rows.y, rows.z, columns}, values);
  });
}

FourierFilter::FourierFilter(const Step& step, const RowPlan& rows, Extent transform)
    : Filter(step), plan_(rows), transform_(transform) {
  plan_.largest_sum = std::numeric_limits<float>::max() / static_cast<float>(transform.rows());
}

bool FourierFilter::is_stored(const Demand& demand) const {
  const Extent block = demand.block, whole = info_.extent;
  return block.x < whole.x || block.y < whole.y || (block.z < whole.z && !step_.per_plane);
}

// What must be made to give `box`.
Box FourierFilter::rows_of(Box box) const {
  const Box whole = Box::whole(info_.extent);
  box.x = whole.x;
  if (is_stored(demand_)) return box;
  box.y = whole.y;
  if (!step_.per_plane) box.z = whole.z;
  return box;
}

Index FourierFilter::block_bytes(Index columns, Index planes) const {
  return backend_.fourier().columns_bytes(
      transform_, transform_.y * (step_.per_plane ? planes : transform_.z), columns);
}

Index FourierFilter::rows_bytes(Extent rows) const {
  return backend_.fourier().rows_bytes(plan_, rows.rows()) + bytes_of(plan_.columns, rows.rows());
}

Index FourierFilter::whole_columns_bytes(Index columns) const {
  return bytes_of(columns, info_.extent.rows()) + block_bytes(columns, info_.extent.z);
}

Cost FourierFilter::cost(const Demand& demand) const {
  const Workspace& work = step_.work;
  const Demand rows = demand.of({info_.extent.x, demand.block.y, demand.block.z});
  const double ms =
      work.compute_ms(real(rows.extent().voxels()) *
                      (4 + 8 * real(plan_.columns) / real(plan_.frequencies())) * 1e-6);
  const bool is_cropped = rows != demand || demand.order != Order::tiled;
  Cost cost = input_->cost(rows).then(
      volume_bytes(rows.extent()),
      (takes_frames() ? demand.frames : 1) *
          (rows_bytes(rows.block) +
           (is_stored(demand) ? 0 : block_bytes(plan_.columns, rows.block.z))),
      ms);
  if (is_cropped) cost = cost.then(volume_bytes(demand.extent()), rows_bytes(rows.block), 0);
  cost.needs_frame |= is_stored(demand) || !step_.per_plane;
  if (!is_stored(demand)) return cost;
  // Each value goes to the store and back twice.
  const Index columns = bytes_of(plan_.columns, rows.block.rows());
  cost.peak = std::max(cost.peak, whole_columns_bytes(1));
  if (!work.is_host) cost.host += cost.peak;
  cost.parked += bytes_of(plan_.columns, info_.extent.rows()) * info_.channels;
  cost.overhead_ms +=
      work.copy_ms(8 * columns) +
      work.runs_ms(plan_.columns * (rows.block.y < info_.extent.y ? rows.block.z + 1 : 2));
  return cost;
}

void FourierFilter::expect(const Demand& demand, std::vector<Box> boxes) {
  // A later pass over the same frame finds it in the store.
  if (boxes.empty() || demand != demand_) {
    stores_.clear();
    stored_frame_ = -1;
  }
  demand_ = demand;
  rows_ = boxes.empty() ? nullptr : backend_.fourier().make_rows(plan_);
  for (Box& box : boxes) box = rows_of(box);
  if (!is_stored(demand) || boxes.empty()) return input_->expect(demand, std::move(boxes));
  expected_rows_ = std::move(boxes);
}

Volume FourierFilter::read(const Box& box, Index channel) {
  const Box rows = rows_of(box);
  if (is_stored(demand_) && box.frame != stored_frame_) store_frame(box.frame);
  Volume made = info_.is_alpha(channel) ? input_->read(rows, channel)
                : is_stored(demand_)    ? make_from_store(rows, channel)
                                        : make_directly(rows, channel);
  if (rows == box) return made;
  return backend_.copy_of(made.view.crop(box.within(rows)));
}

void FourierFilter::require_finite() const {
  if (rows_->met_non_finite()) throw NonFiniteInput(step_.number);
}

Volume FourierFilter::make_directly(const Box& rows, Index channel) {
  const Volume in = input_->read(rows, channel);
  Volume out = backend_.make_volume(in.view.extent);
  const Index frames = takes_frames() ? rows.frames : 1;
  const Buffer columns = backend_.memory().allocate(
      bytes_of(plan_.columns, frames * rows.one_frame(0).extent().rows()));
  step_.compute([&] {
    for (Index i = 0, turns = rows.frames / frames; i < turns; ++i) {
      rows_->forward(in.view.frame(i, turns), as<Frequency>(columns));
      process({as<Frequency>(columns), {0, plan_.columns}, rows.z, rows.y.size(), frames}, channel);
      emit(rows, channel, in.view.frame(i, turns), as<Frequency>(columns),
           out.view.frame(i, turns));
      require_finite();  // Asked last, since on a GPU the answer has to be waited for.
    }
  });
  return out;
}

Volume FourierFilter::make_from_store(const Box& rows, Index channel) {
  const Volume in =
      plan_.tail != 0 ? input_->read(rows, channel) : Volume{{}, {.extent = rows.extent()}};
  Volume out = backend_.make_volume(rows.extent());
  const Buffer columns = backend_.memory().allocate(bytes_of(plan_.columns, rows.extent().rows()));
  step_.compute([&] {
    if (plan_.tail != 0) rows_->forward(in.view, as<Frequency>(columns));
    stores_.at(channel).load({0, plan_.columns}, rows, as<Frequency>(columns));
    emit(rows, channel, in.view, as<Frequency>(columns), out.view);
  });
  return out;
}

void FourierFilter::store_frame(Index frame) {
  const Extent whole = info_.extent, rows{whole.x, demand_.block.y, demand_.block.z};
  const Demand slabs{.block = slab_of(whole, rows.voxels()),
                     .overlaps_stages = demand_.overlaps_stages,
                     .spills = demand_.spills};
  const std::vector<Box> boxes = cut(whole, slabs.block, frame);
  input_->expect(slabs, boxes);
  for (const Box& slab : boxes) {
    for (Index channel = 0; channel < info_.channels && !info_.is_alpha(channel); ++channel) {
      const Volume in = input_->read(slab, channel);
      const Buffer columns =
          backend_.memory().allocate(bytes_of(plan_.columns, in.view.extent.rows()));
      step_.compute([&] { rows_->forward(in.view, as<Frequency>(columns)); });
      require_finite();
      stores_.try_emplace(channel, step_.work, plan_.columns, whole)
          .first->second.save({0, plan_.columns}, slab, as<Frequency>(columns));
    }
  }
  // Alpha needs the input again, and so do frequencies that pass without a column (RowPlan::tail).
  std::vector<Box> again;
  if (plan_.tail != 0 || info_.is_alpha(info_.channels - 1)) {
    std::ranges::copy_if(expected_rows_, std::back_inserter(again),
                         [&](const Box& box) { return box.frame == frame; });
  }
  input_->expect(demand_.of(rows, demand_.block.x < whole.x ? Order::overlapping : Order::tiled),
                 std::move(again));
  rows_ = backend_.fourier().make_rows(plan_);  // Lets go of the last slab's spectra.
  for (const auto& store : stores_)
    process_store(store.first, rows_bytes(rows) + 2 * volume_bytes(rows));
  stored_frame_ = frame;
}

void FourierFilter::process_store(Index channel, Index most_bytes) {
  const Box whole = Box::whole(info_.extent);
  Index most = plan_.columns;
  while (most > 1 && whole_columns_bytes(most) > most_bytes) most = most * 3 / 4;
  const Index step = ceil_div(plan_.columns, ceil_div(plan_.columns, most));
  const Buffer buffer = backend_.memory().allocate(bytes_of(step, info_.extent.rows()));
  ColumnStore& store = stores_.at(channel);
  for (Index first = 0; first < plan_.columns; first += step) {
    const ColumnBlock block{as<Frequency>(buffer),
                            {first, std::min(first + step, plan_.columns)},
                            whole.z,
                            whole.y.size()};
    store.load(block.columns, whole, block.values);
    step_.work.clock.compute_once(step_.number, [&] { process(block, channel); });
    store.save(block.columns, whole, block.values);
  }
}

}  // namespace gpuimg
