#include "core/ops/fourier_task.hpp"

#include <algorithm>
#include <limits>

#include "core/error.hpp"

namespace gpuimg {
namespace {

constexpr Index value_bytes = sizeof(Frequency);

Frequency* values_in(const Buffer& buffer) { return reinterpret_cast<Frequency*>(buffer.get()); }

}  // namespace

ColumnStore::ColumnStore(const Subject& subject, Index columns, Index rows)
    : scratch_(subject.make_scratch(columns * rows * value_bytes)), rows_(rows) {}

void ColumnStore::save_from_host(Range columns, Range rows, const Frequency* values) {
  for (Index column = columns.begin; column < columns.end; ++column, values += rows.size()) {
    scratch_->write((column * rows_ + rows.begin) * value_bytes,
                    reinterpret_cast<const std::byte*>(values), rows.size() * value_bytes);
  }
}

void ColumnStore::save(Backend& backend, Range columns, Range rows, const Frequency* values) {
  if (backend.computes_in_host_memory()) return save_from_host(columns, rows, values);
  const Index bytes = columns.size() * rows.size() * value_bytes;
  const Buffer staged = backend.host_memory().allocate(bytes);
  backend.download(values, staged.get(), bytes);
  save_from_host(columns, rows, values_in(staged));
}

void ColumnStore::load(Backend& backend, Range columns, Range rows, Frequency* values) {
  const Index run = rows.size() * value_bytes, bytes = columns.size() * run;
  const Buffer staged =
      backend.computes_in_host_memory() ? Buffer() : backend.host_memory().allocate(bytes);
  std::byte* next = staged ? staged.get() : reinterpret_cast<std::byte*>(values);
  for (Index column = columns.begin; column < columns.end; ++column, next += run) {
    scratch_->read((column * rows_ + rows.begin) * value_bytes, next, run);
  }
  if (staged) backend.upload(staged.get(), values, bytes);
}

FourierTask::FourierTask(const Subject& subject, Backend& backend, const RowPlan& rows,
                         Extent transform)
    : subject_(subject), backend_(backend), plan_(rows), transform_(transform) {
  plan_.largest_sum = std::numeric_limits<float>::max() / static_cast<float>(transform.rows());
  rows_ = backend.fourier().make_rows(plan_);
}

Range FourierTask::rows_of(const Slab& slab) const {
  const Index first = slab.z.begin * subject_.image.extent.y + slab.y.begin;
  return {first, first + slab.y.size() * slab.z.size()};
}

bool FourierTask::needs_first_pass(Extent slab) const {
  const Extent whole = subject_.image.extent;
  return slab.y < whole.y || (slab.z < whole.z && !subject_.per_plane);
}

Index FourierTask::block_bytes(Index columns, Index planes) const {
  return backend_.fourier().columns_bytes(
      transform_, transform_.y * (subject_.per_plane ? planes : transform_.z), columns);
}

Index FourierTask::whole_columns_bytes(Index columns) const {
  const Extent whole = subject_.image.extent;
  return bytes_of(columns, whole.rows()) + block_bytes(columns, whole.z);
}

Index FourierTask::work_bytes(Extent in, Extent /*out*/) const {
  const Index rows =
      backend_.fourier().rows_bytes(plan_, in.rows()) + bytes_of(plan_.columns, in.rows());
  return needs_first_pass(in) ? std::max(rows, whole_columns_bytes(1))
                              : rows + block_bytes(plan_.columns, in.z);
}

void FourierTask::absorb(const Placement& place, View<const float> in) {
  const Buffer columns = backend_.memory().allocate(bytes_of(plan_.columns, in.extent.rows()));
  rows_->forward(in, values_in(columns));
  if (rows_->met_non_finite()) throw NonFiniteInput();
  stores_.try_emplace(place.channel, subject_, plan_.columns, subject_.image.extent.rows())
      .first->second.save(backend_, {0, plan_.columns}, rows_of(place.input), values_in(columns));
  slab_bytes_ =
      std::max(slab_bytes_, work_bytes(in.extent, in.extent) + 2 * volume_bytes(in.extent));
}

void FourierTask::digest(Index channel) {
  rows_ = backend_.fourier().make_rows(plan_);  // Lets go of the last slab's spectra.
  const Extent whole = subject_.image.extent;
  Index most = plan_.columns;
  while (most > 1 && whole_columns_bytes(most) > slab_bytes_) most = most * 3 / 4;
  const Index step = ceil_div(plan_.columns, ceil_div(plan_.columns, most));
  const Buffer buffer = backend_.memory().allocate(bytes_of(step, whole.rows()));
  ColumnStore& store = stores_.at(channel);
  for (Index first = 0; first < plan_.columns; first += step) {
    const ColumnBlock block{
        values_in(buffer), {first, std::min(first + step, plan_.columns)}, {0, whole.z}, whole.y};
    store.load(backend_, block.columns, {0, whole.rows()}, block.values);
    process(block, channel);
    store.save(backend_, block.columns, {0, whole.rows()}, block.values);
  }
}

void FourierTask::run(const Placement& place, View<const float> in, View<float> out) {
  const Buffer buffer = backend_.memory().allocate(bytes_of(plan_.columns, in.extent.rows()));
  const ColumnBlock block{values_in(buffer), {0, plan_.columns}, place.input.z, in.extent.y};
  const bool stored = needs_first_pass(in.extent);
  if (!stored || plan_.tail != 0) rows_->forward(in, block.values);
  if (stored) {
    stores_.at(place.channel).load(backend_, block.columns, rows_of(place.input), block.values);
  } else {
    process(block, place.channel);
  }
  emit(place, in, block.values, out);
  // Asked last, since on a GPU the answer has to be waited for.
  if (!stored && rows_->met_non_finite()) throw NonFiniteInput();
}

void FourierTask::carry(const Placement& /*place*/, View<const float> in, View<float> out) {
  backend_.combine(Combine::copy, in, out);
}

}  // namespace gpuimg
