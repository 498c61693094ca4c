#pragma once

#include "core/io/tiff/directory.hpp"
#include "core/io/tiff/stack.hpp"

// ImageJ's hyperstacks: lines of key=value in the first description, and pages by channel, then
// slice, then frame.
namespace gpuimg {

// Gives a plain stack the axes and geometry of its description, if that is ImageJ's.
void apply_imagej(const TiffHandle& tiff, TiffStack& stack, const Warn& warn);

// Whether the form has this type, colour model and spacing.
bool imagej_holds(const ImageInfo& info);
// The lines of a value calibration, if the image has one that fits its type.
std::string_view imagej_calibration(const ImageInfo& info);
std::string imagej_description(const ImageInfo& info);
// Whether the image came with a LUT other than plain grey.
bool has_imagej_luts(const ImageInfo& info);
// Adds the LUTs and display ranges that the description has no place for.
void set_imagej_display(Directory& first_page, const ImageInfo& info);
// ImageJ takes x and y spacing from the resolution, so this replaces one meant for printing.
void set_imagej_resolution(Directory& page, const ImageInfo& info);

}  // namespace gpuimg
