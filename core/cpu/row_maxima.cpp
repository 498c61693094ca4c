#include "core/cpu/row_maxima.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/row_maxima.cpp"
#include <hwy/foreach_target.h>  // Must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gpuimg::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

void take_row_maxima_on_target(const float* const* rows, std::size_t count, float sign, Index width,
                               float* out) {
  const auto take = [&](auto lanes, Index x) HWY_ATTR {
    auto most = hn::Set(lanes, lowest_value);
    for (std::size_t i = 0; i < count; ++i) {
      const auto value = hn::Mul(hn::LoadU(lanes, rows[i] + x), hn::Set(lanes, sign));
      most = hn::IfThenElse(hn::Gt(value, most), value, most);
    }
    hn::StoreU(most, lanes, out + x);
  };
  const hn::ScalableTag<float> lanes;
  const auto n = static_cast<Index>(hn::Lanes(lanes));
  Index x = 0;
  for (; x + n <= width; x += n) take(lanes, x);
  for (; x < width; ++x) take(hn::CappedTag<float, 1>{}, x);
}

void mark_row_on_target(const float* row, const float* maxima, Index step, float sign,
                        float threshold, Index width, Word* words) {
  const auto mark = [&](auto lanes, Index x) HWY_ATTR {
    const auto value = hn::Mul(hn::LoadU(lanes, row + x), hn::Set(lanes, sign));
    const auto most =
        hn::Max(hn::LoadU(lanes, maxima + x),
                hn::Max(hn::LoadU(lanes, maxima + x - step), hn::LoadU(lanes, maxima + x + step)));
    std::array<std::uint8_t, 8> bits{};
    hn::StoreMaskBits(lanes, hn::And(hn::Ge(value, most), hn::Gt(value, hn::Set(lanes, threshold))),
                      bits.data());
    return Word{bits[0]} << x % word_bits;
  };
  const hn::CappedTag<float, 8> lanes;
  const auto n = static_cast<Index>(hn::Lanes(lanes));
  for (Index x = 0; x < width; ++words) {
    const Index end = std::min(x + word_bits, width);
    Word word = 0;
    for (; x + n <= end; x += n) word |= mark(lanes, x);
    for (; x < end; ++x) word |= mark(hn::CappedTag<float, 1>{}, x);
    *words = word;
  }
}

}  // namespace gpuimg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpuimg {

HWY_EXPORT(take_row_maxima_on_target);
HWY_EXPORT(mark_row_on_target);

void take_row_maxima(std::span<const float* const> rows, float sign, Index width, float* out) {
  HWY_DYNAMIC_DISPATCH(take_row_maxima_on_target)(rows.data(), rows.size(), sign, width, out);
}

void mark_row(const float* row, const float* maxima, Index step, float sign, float threshold,
              Index width, Word* words) {
  HWY_DYNAMIC_DISPATCH(mark_row_on_target)(row, maxima, step, sign, threshold, width, words);
}

}  // namespace gpuimg
#endif
