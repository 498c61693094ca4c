#pragma once

#include "core/base/error.hpp"
#include "core/io/nifti/header.hpp"

namespace gpuimg {

// From the sform where its code is set, else the qform. Spacing is always pixdim.
Geometry nifti_geometry(const nifti_2_header& header, const Warn& warn);

// For a header that has no geometry yet.
void set_nifti_geometry(const Geometry& given, nifti_2_header& header, const Warn& warn);

// For a header that came with the image: moves and scales both of its forms alike, after a crop, a
// pad or --spacing, and otherwise leaves every bit of them. Its unit stays, if it has one.
void update_nifti_geometry(const Geometry& given, nifti_2_header& header, const Warn& warn);

}  // namespace gpuimg
