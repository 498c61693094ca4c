#include "core/ops/operation.hpp"

#include <fmt/core.h>

#include <array>

namespace gpuimg {
namespace {

// The parts of the image that `box` is made of, each with its place in the box.
std::vector<Placement> wrapped_pieces(const Box& box, Extent whole) {
  std::vector<Placement> pieces{{box, box.within(box)}};
  for (int axis = 0; axis < 3; ++axis) {
    for (Placement piece : std::exchange(pieces, {})) {
      for (Index done = 0; done < box[axis].size(); done = piece.output[axis].end) {
        const Index first = modulo(box[axis].begin + done, whole[axis]);
        const Index count = std::min(box[axis].size() - done, whole[axis] - first);
        piece.input[axis] = {first, first + count};
        piece.output[axis] = {done, done + count};
        pieces.push_back(piece);
      }
    }
  }
  return pieces;
}

}  // namespace

std::string Side::name() const {
  constexpr std::array names{"given model", "mask",  "field",           "model",  "mask",
                             "spectrum",    "votes", "votes of round ", "labels", "weights"};
  return names.at(kind) + (kind == votes_of_round ? std::to_string(round) : "") +
         (step > 0 ? fmt::format(" in step {}", step + 1) : "");
}

Demand LocalFilter::demand_on_input(const Demand& demand) const {
  const Extent whole = input_->info().extent;
  Demand wanted = demand.of(input_extent(demand.block));
  for (int axis = 0; axis < 3; ++axis) {
    const Index length = info_.extent[axis];
    Index& side = wanted.block[axis];
    if (demand.block[axis] == length) side = whole[axis];
    if (demand.block[axis] == length && demand.order == Order::tiled) continue;
    if (side != demand.block[axis]) wanted.order = std::max(wanted.order, Order::overlapping);
    if (input_range(axis, {0, 1}).begin < 0 ||
        input_range(axis, {length - 1, length}).end > whole[axis])
      wanted.order = Order::wrapping;
    side = std::min(side, whole[axis]);
  }
  return wanted;
}

Box LocalFilter::input_box(Box box) const {
  for (int axis = 0; axis < 3; ++axis) {
    const bool is_whole = box[axis].size() == info_.extent[axis];
    box[axis] = is_whole ? Range{0, input_->info().extent[axis]} : input_range(axis, box[axis]);
  }
  return box;
}

Cost LocalFilter::cost(const Demand& demand) const {
  const Demand wanted = demand_on_input(demand);
  Cost cost = input_->cost(wanted);
  if (wanted.order == Order::wrapping) cost.peak += cost.result = volume_bytes(wanted.block);
  return cost.then(volume_bytes(demand.extent()),
                   takes_frames() ? work_bytes(wanted.extent(), demand.extent())
                                  : work_bytes(wanted.block, demand.block),
                   estimated_ms(demand.extent()));
}

void LocalFilter::expect(const Demand& demand, std::vector<Box> boxes) {
  std::vector<Box> wanted;
  for (const Box& box : boxes) {
    for (const Placement& piece : wrapped_pieces(input_box(box), input_->info().extent))
      wanted.push_back(piece.input);
  }
  input_->expect(demand_on_input(demand), std::move(wanted));
}

Volume LocalFilter::read_wrapped(const Box& box, Index channel) {
  const std::vector<Placement> pieces = wrapped_pieces(box, input_->info().extent);
  if (pieces.size() == 1) return input_->read(pieces.front().input, channel);
  Volume joined = backend_.make_volume(box.extent());
  for (const auto& [source, place] : pieces)
    backend_.combine(Combine::copy, input_->read(source, channel).view, joined.view.crop(place));
  return joined;
}

Volume LocalFilter::read(const Box& box, Index channel) {
  const Box wanted = input_box(box);
  const Volume in = read_wrapped(wanted, channel);
  Volume out = backend_.make_volume(box.extent());
  const auto make = info_.is_alpha(channel) ? &LocalFilter::carry : &LocalFilter::run;
  step_.compute([&] {
    if (takes_frames() && !info_.is_alpha(channel)) return run({wanted, box}, in.view, out.view);
    for (Index i = 0; i < box.frames; ++i) {
      (this->*make)({wanted.one_frame(i), box.one_frame(i)},
                    in.view.planes(wanted.planes_of_frame(i)),
                    out.view.planes(box.planes_of_frame(i)));
    }
  });
  return out;
}

}  // namespace gpuimg
