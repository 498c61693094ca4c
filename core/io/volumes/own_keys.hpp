#pragma once

#include "core/image/image_info.hpp"
#include "core/io/volumes/header_fields.hpp"

// Lines named gpuimg_*, for what NRRD and MetaImage have no field for.
namespace gpuimg {

// What other readers will take from the header's standard fields.
struct Implied {
  bool steps = false;  // A step for every axis, which is 1 where we know none.
  World world = World::unknown;
  std::string unit;
  ColourModel colour = ColourModel::none;
};

// `sign` stands between a key and its value.
std::string format_own_keys(const ImageInfo& info, const Implied& implied, std::string_view sign);
bool has_own_keys(const HeaderFields& keys);
// Corrects `info`, which holds what the standard fields say.
void apply_own_keys(const HeaderFields& keys, ImageInfo& info);

}  // namespace gpuimg
