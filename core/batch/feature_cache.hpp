#pragma once

#include <functional>
#include <vector>

#include "core/batch/picture_pairs.hpp"
#include "core/ops/match/match.hpp"

namespace gpuimg {

// The features of a set's pictures, with their descriptors on every device. It keeps those that
// were used last, as far as they fit, and reads the others again.
class FeatureCache {
 public:
  // With `keeps_coarse`, it also holds each picture's coarse_descriptors() on the first device.
  // Throws Error if those do not fit.
  FeatureCache(const std::vector<Picture>& pictures, std::vector<Backend*> devices,
               bool keeps_coarse);

  // Reads these pictures for the first time. One that cannot be used has no features from then on.
  void survey(const std::vector<int>& pictures,
              const std::function<void(int picture, const std::string& error)>& failed);
  const std::vector<std::span<const Descriptor>>& coarse() const { return coarse_; }

  Index count_of(int picture) const { return entries_[picture].count; }
  Index bytes_of(int picture) const { return count_of(picture) * bytes_per_feature; }
  Index capacity() const { return capacity_; }  // For two pictures at least.

  // Makes view() valid for these, whose bytes are within the capacity. Throws FileError.
  void hold(const std::vector<int>& pictures);
  FeatureView view(int picture, std::size_t device) const;

  double read_ms = 0, upload_ms = 0;

 private:
  static constexpr Index bytes_per_feature = sizeof(Keypoint) + sizeof(Descriptor);

  struct Entry {
    Index count = 0, last_use = 0;
    std::vector<Keypoint> keypoints;
    std::vector<Buffer> descriptors;  // For each device; empty while it is not held.
  };
  struct Reading {
    int picture = 0;
    Features features;
    std::vector<Descriptor> coarse;
    std::string error;
  };

  void read(const std::vector<int>& pictures, bool with_coarse,
            const std::function<void(Reading&)>& take);
  void keep(Reading& reading);

  const std::vector<Picture>& pictures_;
  std::vector<Backend*> devices_;
  std::vector<Entry> entries_;
  Buffer coarse_memory_;
  std::vector<std::span<const Descriptor>> coarse_;
  Index capacity_ = 0, reading_bytes_ = 0, held_bytes_ = 0, uses_ = 0;
};

}  // namespace gpuimg
