#include "core/io/jpeg/scan_check.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/image/host_memory.hpp"
#include "core/io/jpeg/segments.hpp"

namespace gpuimg::jpeg {
namespace {

constexpr int block_size = 64, end_of_block = 128, no_code = 65, longest_code = 16;
// The most that one block can read past the data, with the reader's look ahead.
constexpr Index overrun_bytes = block_size * 4 + 32;

// Over one code with its value, or several: the bits that they take, and the coefficients.
struct Step {
  std::uint8_t bits = 0, advance = no_code;
};

class Codes {
 public:
  Codes(const HuffmanTable& table, bool is_dc) {
    unsigned start = 0;
    for (std::size_t length = 1, next = 0; length <= longest_code; ++length) {
      for (int i = 0; i < table.counts[length - 1] && next < table.symbols.size(); ++i) {
        const int symbol = table.symbols[next++], zeros = symbol / 16, size = symbol % 16;
        const int advance = is_dc                     ? (zeros == 0 ? 1 : no_code)
                            : size > 0 || zeros == 15 ? zeros + 1
                                                      : end_of_block;
        start += 1U << (longest_code - length);
        codes_.push_back(
            {start,
             static_cast<int>(length),
             {static_cast<std::uint8_t>(length + size), static_cast<std::uint8_t>(advance)}});
      }
    }
    tabulate(!is_dc);
  }

  // From coefficient `at` on, with the next bits at the top of `window`.
  Step step(std::uint64_t window, int at) const {
    const Entry& entry = entries_[window >> (64 - table_bits)];
    if (at + entry.before_last < block_size) return entry.all;
    return entry.first.bits > 0 ? entry.first : search(window >> (64 - longest_code));
  }

 private:
  static constexpr int table_bits = 11;
  struct Code {
    unsigned end;  // Of the 16-bit numbers that start with it.
    int length;
    Step step;
  };
  struct alignas(8) Entry {
    Step all, first;
    std::uint8_t before_last = block_size, first_length = 0;
  };

  Step search(unsigned bits) const {
    const auto code = std::ranges::upper_bound(codes_, bits, {}, &Code::end);
    return code == codes_.end() ? Step{} : code->step;
  }

  void tabulate(bool chains) {
    std::size_t index = 0;
    for (const Code& code : codes_) {
      const auto end =
          std::min<std::size_t>(code.end >> (longest_code - table_bits), entries_.size());
      for (; code.length <= table_bits && index < end; ++index) {
        entries_[index] = {code.step, code.step, 0, static_cast<std::uint8_t>(code.length)};
      }
    }
    for (std::size_t i = 0; chains && i < index; ++i) {
      Entry& entry = entries_[i];
      while (entry.all.advance < block_size && entry.all.bits < table_bits) {
        const Entry& next = entries_[(i << entry.all.bits) % entries_.size()];
        if (next.first_length == 0 || entry.all.bits + next.first_length > table_bits) break;
        entry.before_last = entry.all.advance;
        entry.all.bits += next.first.bits;
        entry.all.advance += next.first.advance;
      }
    }
  }

  std::vector<Code> codes_;
  std::array<Entry, 1 << table_bits> entries_;
};

struct Block {
  Codes dc, ac;
  int count;
};

// Whether `bytes` of unstuffed data hold just `units`.
bool holds_exactly(const std::byte* data, Index bytes, Index units,
                   const std::vector<Block>& unit) {
  std::uint64_t window = 0;
  Index loaded = 0;
  int held = 0;
  const auto skip = [&](const Codes& codes, int at) {
    std::uint64_t word = 0;
    std::memcpy(&word, data + loaded, sizeof word);
    window |= be64toh(word) >> held;
    loaded += (63 - held) >> 3;
    const Step step = codes.step(window, at);
    window <<= step.bits;
    held = (held | 56) - step.bits;
    return step.advance;
  };
  for (Index i = 0; i < units; ++i) {
    for (const Block& block : unit) {
      for (int k = 0; k < block.count; ++k) {
        int at = skip(block.dc, 0);
        while (at < block_size) at += skip(block.ac, at);
        if ((at > block_size && at < end_of_block) || loaded > bytes + 8) return false;
      }
    }
  }
  return ceil_div(8 * loaded - held, 8) == bytes;
}

}  // namespace

std::optional<std::size_t> end_of_sound_scan(std::string_view file, const PlainScan& scan) {
  std::vector<Block> unit;
  unit.reserve(scan.components.size());
  for (const auto& [dc, ac, blocks] : scan.components)
    unit.push_back({{dc, true}, {ac, false}, blocks});
  const Index interval = scan.restart_interval > 0 ? scan.restart_interval : scan.units;
  const HostMemory data = allocate_host(std::ssize(file) + overrun_bytes);
  Index bytes = 0, done = 0;
  for (std::size_t from = scan.start, at = 0; (at = file.find('\xFF', from)) < file.size() - 1;
       from = at + 2) {
    const int code = static_cast<unsigned char>(file[at + 1]);
    const std::size_t count = at - from + (code == 0 ? 1 : 0);  // FF 00 is an FF of the data.
    std::memcpy(data.get() + bytes, file.data() + from, count);
    bytes += static_cast<Index>(count);
    if (code == 0) continue;
    const Index units = std::min(interval, scan.units - done);
    const bool is_last = done + units == scan.units;
    std::memset(data.get() + bytes, 0, overrun_bytes);
    if (code != (is_last ? marker::eoi : marker::rst0 + done / interval % 8) ||
        !holds_exactly(data.get(), bytes, units, unit)) {
      break;
    }
    if (is_last) return at + 2;
    done += units;
    bytes = 0;
  }
  return std::nullopt;
}

}  // namespace gpuimg::jpeg
