#pragma once

#include <string>
#include <string_view>

#include "core/ops/operation.hpp"

namespace gpuimg {

// A length along each axis, in voxels or in a physical unit.
struct Lengths {
  Vector3 values{};
  std::string unit;  // Empty for voxels.

  // "5", "5,5,2", "5um" or "5um,5um,2um". With two numbers z is 0. Throws UsageError.
  static Lengths parse(std::string_view text);
  std::string text() const;

  // 0 along an axis of one voxel. Throws Error, naming `option`, where the file has no spacing.
  Vector3 in_voxels(const Subject& subject, std::string_view option) const;
};

Offset rounded(Vector3 voxels);

}  // namespace gpuimg
