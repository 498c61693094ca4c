#include "core/io/tiff/band_cache.hpp"

#include "core/base/memory.hpp"

namespace gpuimg {

BandCache::Band BandCache::get(Key key, Index bytes,
                               const std::function<void(std::byte*)>& decode) {
  constexpr Index entry_overhead = 256;
  const Index cost = bytes + entry_overhead;
  std::unique_lock lock(mutex_);
  if (const auto place = places_.find(key); place != places_.end()) {
    entries_.splice(entries_.end(), entries_, place->second);
    return place->second->band;
  }
  make_room(cost);
  lock.unlock();
  Band band = allocate_host(bytes);
  decode(band.get());
  lock.lock();
  if (!places_.contains(key)) {
    make_room(cost);
    places_[key] = entries_.insert(entries_.end(), {key, band, cost});
    held_ += cost;
  }
  return band;
}

void BandCache::make_room(Index bytes) {
  while (!entries_.empty() && held_ + bytes > capacity) {
    held_ -= entries_.front().bytes;
    places_.erase(entries_.front().key);
    entries_.pop_front();
  }
}

}  // namespace gpuimg
