#include <numeric>
#include <random>

#include "core/cpu/cpu_backend.hpp"
#include "core/flow/windows.hpp"
#include "tests/catch.hpp"
#include "tests/support.hpp"

namespace gpuimg::test {
namespace {

// Each voxel holds its own number. It counts the rows that a decoder would have to go through.
class SequentialFile final : public Reader, public Writer {
 public:
  explicit SequentialFile(Extent extent)
      : info_{.extent = extent, .frames = 2, .type = PixelType::i64} {}

  const ImageInfo& info() const override { return info_; }
  ChannelLayout layout() const override { return ChannelLayout::planar; }

  void read(const Box& box, const Pixels& out) override {
    const Range rows = rows_spanned(box, info_.extent);
    decoded += rows.end - (rows.begin < next_row ? 0 : next_row);
    next_row = rows.end;
    const std::vector<Index> values = values_in(box);
    std::ranges::copy(values, reinterpret_cast<Index*>(out.data));
  }

  void write(const Box& box, const Pixels& pixels) override {
    REQUIRE(is_contiguous(box.extent(), info_.extent));
    REQUIRE(rows_spanned(box, info_.extent).begin == next_row);
    next_row = rows_spanned(box, info_.extent).end;
    REQUIRE(std::ranges::equal(
        values_in(box),
        std::span(reinterpret_cast<const Index*>(pixels.data), box.extent().voxels())));
  }
  void finish() override {}

  std::vector<Index> values_in(const Box& box) const {
    std::vector<Index> values;
    for (Index i = 0; i < box.extent().voxels(); ++i) {
      const Offset p = voxel_at(i, box.extent());
      values.push_back((rows_spanned(box, info_.extent).begin + p.z * info_.extent.y + p.y) *
                           info_.extent.x +
                       box.x.begin + p.x);
    }
    return values;
  }

  Index next_row = 0, decoded = 0;

 private:
  ImageInfo info_;
};

Pixels pixels_of(std::vector<Index>& values, const Box& box) {
  return Pixels::dense(reinterpret_cast<std::byte*>(values.data()), PixelType::i64,
                       ChannelLayout::planar, box.extent(), 1);
}

// A filter with this halo, which needs a byte for each voxel that it reads.
CostOf filter_cost(Extent whole, Offset halo) {
  return [=](const Demand& demand) {
    const Index voxels = with_halo(demand.block, halo, whole).voxels() * demand.frames;
    return Cost{.peak = voxels, .compute_ms = 1e-5 * real(voxels)};
  };
}

}  // namespace

TEST_CASE("windows decode and encode each row once, in memory or on disk") {
  std::mt19937 random(GENERATE(range(0U, 60U)));
  const auto up_to = [&](Index most) { return 1 + static_cast<Index>(random() % most); };
  const Extent whole{up_to(12), up_to(12), up_to(12)},
      block{up_to(whole.x), up_to(whole.y), up_to(whole.z)};
  const Offset halo{up_to(3) - 1, up_to(3) - 1, up_to(3) - 1};
  CAPTURE(whole, block, halo.x, halo.y, halo.z);
  const auto cpu = make_cpu_backend({.host_bytes = 1 << 20});
  Workspace work(*cpu, 0, std::filesystem::temp_directory_path(), {});
  work.scratch.set_spare_memory(random() % 2 == 0 ? 0 : 1 << 20);
  SequentialFile input(whole), output(whole);
  ReadWindow reading(work, input, {with_halo(block, halo, whole), 1, Order::overlapping});
  WriteWindow writing(work, output.info(), output, block);

  for (const Box& own : Plan{whole, {block}}.boxes(2)) {
    const Box held = with_halo(own, halo, whole);
    std::vector<Index> values(held.extent().voxels());
    reading.read(held, pixels_of(values, held));
    REQUIRE(values == input.values_in(held));
    values = output.values_in(own);
    writing.write(own, pixels_of(values, own));
  }
  CHECK(input.decoded == 2 * whole.rows());
  CHECK(output.next_row == 2 * whole.rows());

  const Box first = Box::whole(block);
  std::vector<Index> values(block.voxels());
  reading.read(first, pixels_of(values, first));
  CHECK(values == input.values_in(first));
}

TEST_CASE("a plan fits its budget, and covers each voxel once") {
  std::mt19937 random(GENERATE(range(0U, 40U)));
  const auto up_to = [&](Index most) { return 1 + static_cast<Index>(random() % most); };
  const Extent whole{up_to(300), up_to(40), up_to(20)};
  const Index frames = up_to(5), bytes = 4000 + up_to(whole.voxels() * 3);
  const CostOf cost = filter_cost(whole, {2, 2, 2});
  const Plan plan =
      plan_blocks(whole, frames, cost, Cuts::any, {bytes, bytes, true}, [](const std::string&) {});
  CHECK(cost(plan.demand).peak <= bytes);
  std::vector<int> times(whole.voxels() * frames);
  for (const Box& box : plan.boxes(frames)) {
    for (Index i = 0; i < box.extent().voxels(); ++i) {
      const Offset p = voxel_at(i, box.extent());
      ++times.at(((box.frame * whole.z + box.z.begin + p.z) * whole.y + box.y.begin + p.y) *
                     whole.x +
                 box.x.begin + p.x);
    }
  }
  CHECK(std::ranges::count(times, 1) == std::ssize(times));
}

TEST_CASE("wide planes are cut across, and a warning names the memory that would do") {
  const Extent whole{8192, 8192, 96};
  const CostOf cost = filter_cost(whole, {30, 30, 30});
  std::vector<std::string> warnings;
  const auto plan_for = [&](Index bytes) {
    return plan_blocks(whole, 1, cost, Cuts::any, {bytes, bytes, true},
                       [&](const std::string& text) { warnings.push_back(text); });
  };
  const Plan plan = plan_for(Index{64} << 20);
  CHECK(real(plan.blocks() * plan.cost.peak) < 1.25 * real(whole.voxels()));
  CHECK(warnings.empty());

  plan_for(Index{1} << 20);
  REQUIRE(warnings.size() == 1);
  plan_for(std::stoll(warnings[0].substr(warnings[0].find("--memory ") + 9)) << 20);
  CHECK(warnings.size() == 1);
  CHECK_THROWS_AS(plan_for(1000), OverMemoryLimit);
}

}  // namespace gpuimg::test
