#pragma once

#include <optional>
#include <vector>

#include "core/flow/planner.hpp"

namespace gpuimg {

// Sources that change no value, but fit another source to the step that reads it.

// One channel, or the luma of the first three.
class Grey final : public Source {
 public:
  Grey(Workspace& work, Source& input, ImageInfo info, Index channel)
      : Source(std::move(info)), work_(work), input_(input), channel_(channel) {}

  Cost cost(const Demand& demand) const override;
  void expect(const Demand& demand, std::vector<Box> boxes) override {
    input_.expect(demand, std::move(boxes));
  }
  Volume read(const Box& box, Index channel) override;

 private:
  bool mixes() const { return channel_ == luma && !input_.mixes_luma(); }

  Workspace& work_;
  Source& input_;
  Index channel_;
};

// The images that a search or a fit takes one at a time: the frames of a grey source, or with
// `per_plane` its planes. Each is a frame here. Where they are not cut, Demand::frames of them are
// made at once, and lent out.
class Images final : public Source {
 public:
  // Only the first `frames` of the input are seen.
  Images(Workspace& work, Source& input, bool per_plane, Index frames);

  // The images that are made together with this one: whole frames of the input, or planes of one.
  Range group(const Demand& demand, Index image) const;
  Box place(const Box& box) const;  // In the input.

  Cost cost(const Demand& demand) const override;
  void expect(const Demand& demand, std::vector<Box> boxes) override;
  Volume read(const Box& box, Index channel) override;

 private:
  bool lends(const Demand& demand) const {
    return demand.block == info_.extent && demand.order == Order::tiled;
  }
  Demand demand_on_input(const Demand& demand) const;
  Box group_of(Index image) const;

  Workspace& work_;
  Source& input_;
  Index planes_;  // Images in one frame of the input.
  std::optional<Demand> lending_;
  Box group_;
  Volume held_;
};

// For a step that reads the first frame of a grey source several times. It is made once, and kept
// in memory where that leaves most of it free. Else it is kept in scratch, unless it is as quickly
// read again.
class KeptFrame final : public Source {
 public:
  KeptFrame(Workspace& work, Source& input);

  void keep();  // Before any pull, while the memory is empty.

  Cost cost(const Demand& demand) const override;
  void expect(const Demand& demand, std::vector<Box> boxes) override;
  Volume read(const Box& box, Index channel) override;

 private:
  bool holds(const Box& box) const {
    return (fits_ || making_) && box.frame == 0 && box.frames == 1;
  }

  Workspace& work_;
  Source& input_;
  bool fits_;
  Volume kept_;
  std::optional<Plan> making_;  // For scratch.
  std::optional<ScratchImage> parked_;
};

}  // namespace gpuimg
