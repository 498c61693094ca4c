#pragma once

#include <span>

#include "core/image/coded_jpeg.hpp"
#include "core/image/pixels.hpp"

namespace gpuimg {

// JPEG without the pixels ever being on the host. They are 8-bit, grey or interleaved RGB, in the
// back end's memory. What it declines goes through the file's own reader or writer.
class JpegCodec {
 public:
  virtual ~JpegCodec() = default;
  virtual std::string_view name() const = 0;
  virtual bool decode(const CodedJpeg& jpeg, const Pixels& out) = 0;  // It declines a damaged one.
  // Valid until the next call; empty if it declines.
  virtual std::span<const std::byte> encode(const Pixels& pixels, int quality) = 0;
};

}  // namespace gpuimg
