#include "core/ops/convolve_methods.hpp"

#include <algorithm>
#include <cmath>

namespace gpuimg {
namespace {

class SumOfTerms final : public Correlator {
 public:
  SumOfTerms(const Kernel& kernel, Backend& backend) : backend_(backend) {
    for (const Factors& factors : kernel.factors()) {
      terms_.push_back(backend.correlation().make_separable(factors));
    }
  }

  void run(View<const float> in, const Window& window, View<float> out) override {
    terms_.front()->run(in, window, out);
    for (std::size_t i = 1; i < terms_.size(); ++i) {
      const Volume term = backend_.make_volume(out.extent);
      terms_[i]->run(in, window, term.view);
      backend_.combine(Combine::add, term.view, out);
    }
  }

  Index work_bytes(Extent in, Extent out) const override {
    return terms_.front()->work_bytes(in, out) + (terms_.size() > 1 ? volume_bytes(out) : 0);
  }

 private:
  Backend& backend_;
  std::vector<std::unique_ptr<Correlator>> terms_;
};

// Transforms the finite values, then spoils just the outputs that a direct sum would spoil.
class NonFiniteAwareFft final : public Correlator {
 public:
  NonFiniteAwareFft(const Kernel& kernel, Backend& backend)
      : backend_(backend), taps_(kernel.taps()), fft_(backend.correlation().make_fft(taps_)) {}

  void run(View<const float> in, const Window& window, View<float> out) override {
    if (!fft_->run(in, window, out)) return;
    const Volume reached = correlate_marks(Combine::mark_non_finite, in, window, out.extent,
                                           [](float tap) { return tap == 0 ? 0.0F : 1.0F; });
    const Volume signs =
        correlate_marks(Combine::sign_of_infinite, in, window, out.extent,
                        [](float tap) { return tap == 0 ? 0.0F : std::copysign(1.0F, tap); });
    // Where both infinities are added the result is NaN, as it is for a NaN, which counts as both.
    backend_.combine(Combine::add, signs.view, reached.view);
    backend_.combine(Combine::add_infinity_if_reached, reached.view, out);
    backend_.combine(Combine::subtract, signs.view, reached.view);
    backend_.combine(Combine::subtract, signs.view, reached.view);
    backend_.combine(Combine::subtract_infinity_if_reached, reached.view, out);
  }

  Index work_bytes(Extent in, Extent out) const override {
    return 2 * fft_->work_bytes(out) + volume_bytes(in) + 2 * volume_bytes(out);
  }

 private:
  Volume correlate_marks(Combine mark, View<const float> in, Window window, Extent extent,
                         float (*mark_tap)(float)) {
    Taps taps = taps_;
    std::transform(taps.weights.begin(), taps.weights.end(), taps.weights.begin(), mark_tap);
    const Volume marks = backend_.make_volume(in.extent);
    backend_.combine(mark, in, marks.view);
    Volume counts = backend_.make_volume(extent);
    window.fill = 0;
    backend_.correlation().make_fft(taps)->run(marks.view, window, counts.view);
    return counts;
  }

  Backend& backend_;
  Taps taps_;
  std::unique_ptr<FftCorrelator> fft_;
};

}  // namespace

std::unique_ptr<Correlator> make_correlator(Method method, const Kernel& kernel, Backend& backend) {
  if (method == Method::separable) return std::make_unique<SumOfTerms>(kernel, backend);
  if (method == Method::fft) return std::make_unique<NonFiniteAwareFft>(kernel, backend);
  return backend.correlation().make_direct(kernel.taps());
}

}  // namespace gpuimg
