#pragma once

#include <bit>
#include <map>
#include <vector>

#include "core/io/tiff/handle.hpp"

// The bytes of a page's directory, for what libtiff cannot do: exact fractions, and files whose
// planes follow each other with no directory between them.
namespace gpuimg {

struct Rational {
  Index numerator = 0, denominator = 1;

  double inverse() const {
    return static_cast<double>(denominator) / static_cast<double>(numerator);
  }
};

// In 32-bit terms. Nothing for a value that is not positive, or is out of their range.
std::optional<Rational> nearest_rational(double value);

// A positive fraction of the page that `tiff` is on. libtiff would round it to a float.
std::optional<Rational> read_rational(const TiffHandle& tiff, int tag);
// Also of a tag that libtiff drops, since its codec has no use for it.
std::optional<Index> read_short(const TiffHandle& tiff, int tag);

// A tag's values as the file stores them; empty for a tag that is not there.
std::string read_values(const TiffHandle& tiff, int tag);
std::endian byte_order(const TiffHandle& tiff);

// 0 for a tag that is not there.
Index count_values(const TiffHandle& tiff, int tag);

// libtiff takes a directory whose link to the next is cut off for the last one.
void require_whole_directory(const TiffHandle& tiff);
// It also passes over a tag whose values are cut off. This checks those that say what pixels mean.
void require_whole_tags(const TiffHandle& tiff);

// A little-endian directory to be written.
class Directory {
 public:
  explicit Directory(bool big) : big_(big) {}

  void set(int tag, TIFFDataType type, const std::vector<Index>& values);
  void set(int tag, Rational value);
  void set_bytes(int tag, TIFFDataType type, std::string_view bytes);
  void set_offsets(int tag, const std::vector<Index>& values) {
    set(tag, big_ ? TIFF_LONG8 : TIFF_LONG, values);
  }
  void erase(int tag) { fields_.erase(tag); }

  // The start of a file whose first directory follows at once.
  std::string file_header() const;
  // With the values that do not fit in their entries. Always even.
  Index size() const;
  // For the place `offset`. `next` is that of the next directory, or 0.
  std::string encode(Index offset, Index next) const;

 private:
  struct Field {
    TIFFDataType type;
    std::string bytes;
  };

  bool big_;
  std::map<int, Field> fields_;
};

}  // namespace gpuimg
