#include "core/backend/jpeg_check.hpp"

#include <algorithm>
#include <bit>

namespace gpuimg {
namespace {

using Piece = HuffmanWalk::Piece;
using Place = HuffmanWalk::Place;

constexpr std::uint32_t piece_bits = 4096;
constexpr std::size_t most_bytes = 1 << 28;  // So that bits are counted in 32.
constexpr int first_restart_marker = 0xD0, end_marker = 0xD9;

HuffmanWalk::Table table_of(const CodedJpeg::Table& stored, bool is_dc) {
  HuffmanWalk::Table table;
  std::uint32_t end = 0;
  // The last entry stays what no code starts with.
  for (std::size_t length = 1, next = 0; length <= 16; ++length) {
    for (int i = 0; i < stored.counts[length - 1] && next + 1 < table.size(); ++i, ++next) {
      const int zeros = stored.symbols[next] / 16, size = stored.symbols[next] % 16;
      const int advance = is_dc                     ? (zeros == 0 ? 1 : HuffmanWalk::no_code)
                          : size > 0 || zeros == 15 ? zeros + 1
                                                    : HuffmanWalk::end_of_block;
      end += 1U << (16 - length);
      table[next] = {end, static_cast<std::uint8_t>(length + size),
                     static_cast<std::uint8_t>(advance)};
    }
  }
  return table;
}

Index interval_of(const CodedJpeg& jpeg) {
  return jpeg.restart_interval > 0 ? jpeg.restart_interval : jpeg.units;
}

// In a few sizes only, so that the next file finds its buffers in the pool.
template <class T>
Buffer copy_of(const std::vector<T>& values, Backend& backend) {
  const std::size_t bytes = values.size() * sizeof(T);
  Buffer copy = backend.memory().allocate(static_cast<Index>(std::bit_ceil(bytes)));
  backend.upload(values.data(), copy.get(), static_cast<Index>(bytes));
  return copy;
}

bool are_sound(const std::vector<Piece>& pieces, const std::vector<Place>& exits,
               const CodedJpeg& jpeg) {
  Index units = 0, expected = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (pieces[i].is_damaged) return false;
    units += pieces[i].units;
    if (pieces[i].end < pieces[i].interval_end) continue;
    expected = std::min(expected + interval_of(jpeg), jpeg.units);
    if (units != expected || exits[i].block + exits[i].coefficient > 0 ||
        exits[i].bit > pieces[i].end) {
      return false;
    }
  }
  return units == jpeg.units;
}

}  // namespace

std::string_view JpegCheck::sound_part(const CodedJpeg& jpeg) {
  const std::string_view image = unstuff(jpeg);
  return !image.empty() && walk(jpeg) ? image : std::string_view{};
}

// Empty unless the only markers are the restarts, in their order, and EOI.
std::string_view JpegCheck::unstuff(const CodedJpeg& jpeg) {
  const std::string_view file = jpeg.file.substr(0, most_bytes);
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(file.data());
  const Index restarts = (jpeg.units - 1) / interval_of(jpeg);
  data_.clear();
  pieces_.clear();
  std::uint32_t begin = 0;
  Index seen = 0;
  for (std::size_t from = jpeg.start, at = 0; (at = file.find('\xFF', from)) < file.size() - 1;
       from = at + 2) {
    const int marker = bytes[at + 1];
    data_.insert(data_.end(), bytes + from, bytes + at + (marker == 0 ? 1 : 0));
    if (marker == 0) continue;  // FF 00 is an FF of the data.
    const auto end = static_cast<std::uint32_t>(8 * data_.size());
    if (end == begin || marker != (seen == restarts ? end_marker : first_restart_marker + seen % 8))
      break;
    for (std::uint32_t bit = begin; bit < end; bit += piece_bits) {
      pieces_.push_back({.begin = bit,
                         .end = std::min(bit + piece_bits, end),
                         .interval_end = end,
                         .is_first = bit == begin});
    }
    if (seen++ == restarts) return file.substr(0, at + 2);
    begin = end;
  }
  return {};
}

bool JpegCheck::walk(const CodedJpeg& jpeg) {
  std::vector<HuffmanWalk::Table> tables;
  for (const auto& [dc, ac, blocks] : jpeg.components) {
    for (int i = 0; i < blocks; ++i)
      tables.insert(tables.end(), {table_of(dc, true), table_of(ac, false)});
  }
  std::vector<Place> exits;
  exits.reserve(pieces_.size());
  for (const Piece& piece : pieces_) exits.push_back({piece.end});
  data_.resize(data_.size() + 2);
  const Buffer data = copy_of(data_, backend_), stored_tables = copy_of(tables, backend_),
               pieces = copy_of(pieces_, backend_);
  Buffer before = copy_of(exits, backend_), after = copy_of(exits, backend_);
  const Index count = std::ssize(pieces_);
  // Flat areas repeat one pattern, in which a wrong guess lasts. Past this, libjpeg is quicker.
  constexpr int most_rounds = 512;
  for (int rounds = 8; rounds <= most_rounds / 2; rounds *= 2) {
    for (int round = 0; round < rounds; ++round) {
      launch_({as<std::uint8_t>(data), as<HuffmanWalk::Table>(stored_tables),
               static_cast<int>(tables.size() / 2), as<Piece>(pieces), as<Place>(before),
               as<Place>(after)},
              count);
      std::swap(before, after);
    }
    pieces_ = backend_.to_host(as<Piece>(pieces), count);
    exits = backend_.to_host(as<Place>(before), count);
    bool is_settled = true;
    for (Index i = 1; i < count; ++i)
      is_settled &= pieces_[i].is_first || pieces_[i].entry == exits[i - 1];
    if (is_settled) return are_sound(pieces_, exits, jpeg);
  }
  return false;
}

}  // namespace gpuimg
