#pragma once

#include <limits>
#include <map>

#include "core/image/slab_plan.hpp"
#include "core/ops/detector.hpp"
#include "core/pipeline/scratch.hpp"
#include "tests/support.hpp"

namespace gpuimg::test {

// An image in memory, handed to a detector in slabs of at most `rows` rows.
class TestFrame final : public Frame {
 public:
  explicit TestFrame(Image image, Index rows = std::numeric_limits<Index>::max())
      : image_(std::move(image)), rows_(rows) {}

  void ask_for(const std::string& side_output) {
    sides_.emplace(side_output, Image{image_.extent});
  }
  const Image& side(const std::string& name) const { return sides_.at(name); }

  Points search(const Detector& detector) {
    return detector.plan({.image = {.extent = image_.extent}}, backend())->run(*this);
  }

  Index number() const override { return 0; }
  std::vector<Slab> cut(Extent grid, const Cost& /*cost*/) override {
    return SlabPlan(grid, [&](Extent slab) { return slab.rows() <= rows_; }).slabs();
  }
  bool fits(Index /*bytes*/) const override { return rows_ >= image_.extent.rows(); }
  Index load_bytes(Extent slab) const override { return volume_bytes(slab); }
  View<const float> load(const Slab& slab) override {
    loaded_ = upload(test::cut(image_, slab));
    return loaded_.view;
  }
  void unload() override { loaded_ = {}; }
  std::unique_ptr<Scratch> make_scratch(Index bytes) override {
    return gpuimg::make_scratch(bytes, bytes, backend().host_memory(), ".");
  }
  void downloading(const std::function<void()>& copy) override { copy(); }
  bool wants(const std::string& side_output) const override { return sides_.contains(side_output); }
  void deliver(const std::string& side_output, const Slab& slab,
               View<const float> values) override {
    std::ranges::copy(download(values).values,
                      &sides_.at(side_output).at(0, slab.y.begin, slab.z.begin));
  }

 private:
  Image image_;
  Index rows_;
  Volume loaded_;
  std::map<std::string, Image> sides_;
};

}  // namespace gpuimg::test
