#include "core/batch/feature_cache.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "core/base/parallel.hpp"
#include "core/base/stopwatch.hpp"
#include "core/io/features/feature_files.hpp"
#include "core/ops/match/primitives.hpp"

namespace gpuimg {

FeatureCache::FeatureCache(const std::vector<Picture>& pictures, std::vector<Backend*> devices,
                           bool keeps_coarse)
    : pictures_(pictures), devices_(std::move(devices)), entries_(pictures.size()) {
  // The host holds only the keypoints, which are a seventh of the whole.
  Index memory = 4 * devices_.front()->host_memory().limit();
  for (Backend* device : devices_) memory = std::min(memory, device->memory().limit());
  reading_bytes_ = std::min(memory, devices_.front()->host_memory().limit()) / 16;
  capacity_ = memory - memory / 8;
  if (!keeps_coarse) return;
  const Index bytes = std::ssize(pictures) * CountPartners::most_rows * descriptor_length;
  if (2 * bytes > memory) {
    throw Error(
        fmt::format("finding the similar ones among {} pictures needs {}M; give that --memory, or "
                    "split the set",
                    pictures.size(), ceil_div(2 * bytes, 1 << 20)));
  }
  coarse_memory_ = devices_.front()->memory().allocate(bytes);
  coarse_.resize(pictures.size());
  capacity_ -= bytes;
}

// Some at a time on all threads. They are taken on this one, which owns the devices.
void FeatureCache::read(const std::vector<int>& pictures, bool with_coarse,
                        const std::function<void(Reading&)>& take) {
  for (auto next = pictures.begin(); next != pictures.end();) {
    std::vector<Reading> group;
    for (Index bytes = 0; next != pictures.end() && bytes <= reading_bytes_ &&
                          std::ssize(group) < Index{4} * thread_count();
         ++next) {
      std::error_code missing;
      bytes += static_cast<Index>(std::filesystem::file_size(pictures_[*next].path, missing));
      group.push_back({*next});
    }
    const auto read_some = [&](Range range) {
      for (Reading& own : std::span(group).subspan(range.begin, range.size())) {
        try {
          const std::string& path = pictures_[own.picture].path;
          own.features = blaming(path, [&] { return read_features(path); });
          if (with_coarse) own.coarse = coarse_descriptors(own.features);
        } catch (const FileError& error) {
          own.error = error.what();
        }
      }
    };
    read_ms += elapsed_ms([&] { parallel_ranges(std::ssize(group), 1 << 16, read_some); });
    upload_ms += elapsed_ms([&] { std::ranges::for_each(group, take); });
  }
  for (Backend* device : devices_) {
    device->enter_thread();
    device->wait();
  }
  devices_.front()->enter_thread();
}

void FeatureCache::keep(Reading& reading) {
  Entry& entry = entries_[reading.picture];
  entry.keypoints.assign(reading.features.keypoints.begin(), reading.features.keypoints.end());
  for (Backend* device : devices_) {
    device->enter_thread();
    entry.descriptors.push_back(device->to_back_end(reading.features.descriptors));
  }
  held_bytes_ += bytes_of(reading.picture);
}

void FeatureCache::survey(const std::vector<int>& pictures,
                          const std::function<void(int, const std::string&)>& failed) {
  read(pictures, !coarse_.empty(), [&](Reading& own) {
    const Index count = std::ssize(own.features.keypoints), bytes = count * bytes_per_feature;
    if (2 * bytes > capacity_) {
      own.error = fmt::format(
          "{}: its {} features need {}M more; raise --memory, or give sift --max-features",
          pictures_[own.picture].path, count, ceil_div((2 * bytes - capacity_) * 8 / 7, 1 << 20));
    }
    if (!own.error.empty()) return failed(own.picture, own.error);
    entries_[own.picture].count = count;
    if (held_bytes_ + bytes <= capacity_) keep(own);
    if (own.coarse.empty()) return;
    Descriptor* const place =
        as<Descriptor>(coarse_memory_) + Index{own.picture} * CountPartners::most_rows;
    devices_.front()->enter_thread();
    devices_.front()->upload(own.coarse.data(), place, std::ssize(own.coarse) * descriptor_length);
    coarse_[own.picture] = {place, own.coarse.size()};
  });
}

void FeatureCache::hold(const std::vector<int>& pictures) {
  ++uses_;
  std::vector<int> missing, unused;
  Index needed = 0;
  for (const int picture : pictures) {
    entries_[picture].last_use = uses_;
    if (count_of(picture) == 0 || !entries_[picture].descriptors.empty()) continue;
    missing.push_back(picture);
    needed += bytes_of(picture);
  }
  for (int picture = 0; picture < std::ssize(entries_) && held_bytes_ + needed > capacity_;
       ++picture) {
    if (!entries_[picture].descriptors.empty() && entries_[picture].last_use < uses_)
      unused.push_back(picture);
  }
  std::ranges::stable_sort(unused, {}, [&](int picture) { return entries_[picture].last_use; });
  for (const int picture : unused) {
    if (held_bytes_ + needed <= capacity_) break;
    held_bytes_ -= bytes_of(picture);
    entries_[picture] = {.count = count_of(picture)};
  }
  read(missing, false, [&](Reading& own) {
    if (std::ssize(own.features.keypoints) != count_of(own.picture))
      throw FileError(pictures_[own.picture].path,
                      "it has changed or gone during the run; run again");
    keep(own);
  });
}

FeatureView FeatureCache::view(int picture, std::size_t device) const {
  const Entry& entry = entries_[picture];
  if (entry.count == 0) return {};
  return {entry.keypoints, {as<Descriptor>(entry.descriptors.at(device)), entry.keypoints.size()}};
}

}  // namespace gpuimg
