#include <map>
#include <random>

#include "core/base/error.hpp"
#include "tests/catch.hpp"
#include "tests/support.hpp"

namespace gpuimg::test {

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
    for (int turn = 0; turn < 5; ++turn) {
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
