#pragma once

#include <array>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "core/image/extent.hpp"

namespace gpuimg {

// The decoded strips and rows of tiles that were used last. Any thread may call it.
class BandCache {
 public:
  using Key = std::array<Index, 4>;  // Page, band, and the range of columns.
  using Band = std::shared_ptr<std::byte[]>;

  // Only a single band may be larger: dropping it would mean decoding it for every box.
  static constexpr Index capacity = Index{24} << 20;

  // Calls `decode` to fill `bytes` bytes, unless they are still here.
  Band get(Key key, Index bytes, const std::function<void(std::byte*)>& decode);

 private:
  struct Entry {
    Key key;
    Band band;
    Index bytes;
  };
  void make_room(Index bytes);

  std::mutex mutex_;
  std::list<Entry> entries_;  // The longest unused first.
  std::map<Key, std::list<Entry>::iterator> places_;
  Index held_ = 0;
};

}  // namespace gpuimg
