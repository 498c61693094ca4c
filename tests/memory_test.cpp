#include <map>
#include <random>

#include "core/error.hpp"
#include "core/image/slab_plan.hpp"
#include "tests/catch.hpp"
#include "tests/support.hpp"

namespace gpuimg::test {

TEST_CASE("slabs fit, and cover each row once in file order") {
  std::mt19937 random(GENERATE(range(0U, 50U)));
  const auto pick = [&](Index high) {
    return std::uniform_int_distribution<Index>(1, high)(random);
  };
  const Extent whole{pick(9), pick(30), pick(30)};
  const Index most_rows = pick(pick(whole.rows()));
  const SlabPlan plan(whole, [&](Extent slab) { return slab.rows() <= most_rows; });
  Index next_row = 0;
  for (Index i = 0; i < plan.count(); ++i) {
    const Slab slab = plan.slab(0, i);
    REQUIRE(slab.z.begin * whole.y + slab.y.begin == next_row);
    REQUIRE((slab.z.size() == 1 || slab.y.size() == whole.y));
    REQUIRE(slab.extent(whole.x).rows() <= most_rows);
    next_row += slab.extent(whole.x).rows();
  }
  CHECK(next_row == whole.rows());
}

TEST_CASE("a plan in which no row fits is refused") {
  CHECK_THROWS_AS(SlabPlan({4, 4, 4}, [](Extent) { return false; }), Error);
}

TEST_CASE("the pool reuses blocks and goes past its limit only while a lone job needs it") {
  constexpr Index limit = 1000;
  std::map<std::byte*, std::vector<std::byte>> blocks;
  Index held = 0, acquired = 0;
  {
    MemoryPool pool(
        limit,
        [&](Index bytes) {
          std::vector<std::byte> block(bytes);
          std::byte* const data = block.data();
          blocks[data] = std::move(block);
          held += bytes;
          ++acquired;
          return data;
        },
        [&](std::byte* data) { held -= std::ssize(blocks.extract(data).mapped()); },
        MemoryPool::Place::host);
    for (int slab = 0; slab < 5; ++slab) {
      const Buffer in = pool.allocate(300), out = pool.allocate(200);
    }
    CHECK(acquired == 2);
    for (Index bytes = 100; bytes <= 900; bytes += 100) {
      const Buffer buffer = pool.allocate(bytes);
      CHECK(held <= limit);
    }
    {
      const Buffer first = pool.allocate(700), second = pool.allocate(800);
      CHECK(held == 1500);
    }
    CHECK(held <= limit);

    pool.set_share(0.5);
    const Buffer kept = pool.allocate(400);
    CHECK_THROWS_AS(pool.allocate(101), OutOfMemory);
    CHECK(held <= limit / 2);
  }
  CHECK(held == 0);
}

}  // namespace gpuimg::test
