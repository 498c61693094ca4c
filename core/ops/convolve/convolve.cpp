#include "core/ops/convolve/convolve.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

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
    run_frames(in, window, out, 1);
  }

  void run_frames(View<const float> in, const Window& window, View<float> out,
                  Index frames) override {
    terms_.front()->run_frames(in, window, out, frames);
    for (std::size_t i = 1; i < terms_.size(); ++i) {
      const Volume term = backend_.make_volume(out.extent);
      terms_[i]->run_frames(in, window, term.view, frames);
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

std::unique_ptr<Correlator> make_correlator(Method method, const Kernel& kernel, Backend& backend) {
  if (method == Method::separable) {
    auto one_pass = backend.correlation().make_one_pass(kernel.factors());
    return one_pass ? std::move(one_pass) : std::make_unique<SumOfTerms>(kernel, backend);
  }
  if (method == Method::fft) return std::make_unique<NonFiniteAwareFft>(kernel, backend);
  return backend.correlation().make_direct(kernel.taps());
}

Kernel correlation_kernel(const ConvolveOptions& options, const Subject& subject) {
  Kernel kernel = options.kernel.make(subject);
  if (!options.correlate && !options.kernel.always_correlates) kernel.flip();
  if (options.normalize) {
    if (options.kernel.is_derivative) {
      throw UsageError("--normalize divides by the kernel's sum, which is 0; leave it out");
    }
    kernel.normalize();
  }
  if (options.method == Method::separable && !kernel.is_separable()) {
    throw UsageError(
        fmt::format("--kernel {} is not separable; use --method auto", options.kernel.text));
  }
  return kernel;
}

class Convolution final : public LocalFilter {
 public:
  Convolution(const ConvolveOptions& options, const Step& step)
      : LocalFilter(step),
        options_(options),
        kernel_(correlation_kernel(options, step)),
        whole_kernel_(kernel_.extent()),
        input_extent_(step.image.extent) {
    if (step.per_plane && kernel_.extent().z > 1) {
      throw UsageError("the kernel has several planes, which --per-plane keeps apart; drop one");
    }
    for (int axis = 0; axis < 3; ++axis) place_along(axis);
    fold_kernel();
    method_ = options.method == Method::automatic ? cheapest_method() : options.method;
    correlator_ = make_correlator(method_, kernel_, backend_);
    ms_per_voxel_ = cost_of(method_) / real(output_.voxels());
    info_.extent = output_;
    info_.geometry.move_origin_to(output_origin());
  }

  ResultKind kind() const override {
    if (options_.kernel.is_derivative || kernel_.removes_mean()) return ResultKind::zero_mean;
    return std::abs(kernel_.sum() - 1) < 0.01 ? ResultKind::filtered : ResultKind::rescaled;
  }
  VoxelMap to_input() const override { return VoxelMap::shift(output_origin()); }
  ErrorBound bound(const ErrorBound& input) const override {
    return input.filtered(kernel_.magnitude(), options_.fill);
  }

  Facts results() const override {
    return {{"method", std::string(method_names.at(static_cast<int>(method_)))},
            {"kernel_shape", to_string(whole_kernel_)}};
  }

 private:
  // The input voxel on which the output's first voxel lies.
  Offset output_origin() const {
    return {origin_.x + centre_.x, origin_.y + centre_.y, origin_.z + centre_.z};
  }

  Range input_range(int axis, Range output) const override {
    return held_for(
        {output.begin + origin_[axis], output.end + origin_[axis] + kernel_.extent()[axis] - 1},
        input_extent_[axis], options_.border);
  }

  Extent input_extent(Extent output) const override {
    for (int axis = 0; axis < 3; ++axis) output[axis] += kernel_.extent()[axis] - 1;
    return output;
  }

  Index work_bytes(Extent in, Extent out) const override {
    return correlator_->work_bytes(in, out);
  }

  double estimated_ms(Extent out) const override {
    return ms_per_voxel_ * real(input_extent(out).voxels()) * real(output_.voxels()) /
           real(input_extent(output_).voxels());
  }

  void run(const Placement& place, View<const float> in, View<float> out) override {
    // To a flat kernel, frames are only more planes.
    const bool is_flat = kernel_.extent().z == 1 && origin_.z == 0 && output_.z == input_extent_.z;
    correlator_->run_frames(in, window_at(place, origin_), out, is_flat ? 1 : place.output.frames);
  }
  bool takes_frames() const override { return true; }

  void carry(const Placement& place, View<const float> in, View<float> out) override {
    const auto identity = backend_.correlation().make_direct({{}, {1}});
    identity->run(in, window_at(place, output_origin()), out);
  }

  void place_along(int axis) {
    const Index length = kernel_.extent()[axis];
    // SciPy's centre is tap length / 2 before any flip, which matters for even lengths.
    centre_[axis] = options_.correlate ? length / 2 : (length - 1) / 2;
    const Index growth = options_.size == OutputSize::full    ? length - 1
                         : options_.size == OutputSize::valid ? 1 - length
                                                              : 0;
    origin_[axis] =
        options_.size == OutputSize::same ? -centre_[axis] : std::min<Index>(-growth, 0);
    output_[axis] = input_extent_[axis] + growth;
    if (output_[axis] < 1) {
      throw Error(fmt::format("a kernel of {} does not fit inside {}; use --size same or full",
                              to_string(kernel_.extent()), to_string(input_extent_)));
    }
  }

  Fold fold_along(int axis) const {
    const Index length = kernel_.extent()[axis], n = input_extent_[axis];
    const Border border = options_.border;
    if (border == Border::nearest || border == Border::constant) {
      // From these two taps outwards, every output reads the edge voxel, or the fill beyond it.
      const Index beyond = border == Border::constant ? 1 : 0;
      const Index first = -beyond - (output_[axis] - 1) - origin_[axis];
      const Index last = n - 1 + beyond - origin_[axis];
      return {.kept = {std::max<Index>(first, 0), std::min(last + 1, length)}};
    }
    const Index period = border == Border::wrap ? n : border == Border::reflect ? 2 * n : 2 * n - 2;
    const Index kept = std::clamp<Index>(period, 1, length);
    const Index first = (length - kept) / 2;
    return {.kept = {first, first + kept}, .periodic = true};
  }

  // Time and memory then depend on the image, however far the kernel reaches beyond it.
  void fold_kernel() {
    const std::array folds{fold_along(0), fold_along(1), fold_along(2)};
    kernel_.fold(folds);
    for (int axis = 0; axis < 3; ++axis) {
      origin_[axis] += folds[axis].kept.begin;
      centre_[axis] -= folds[axis].kept.begin;
    }
  }

  double cost_of(Method method) const {
    constexpr double impossible = std::numeric_limits<double>::infinity();
    const CorrelationPrimitives& costs = backend_.correlation();
    const Extent extent = kernel_.extent();
    if (method == Method::separable) {
      if (!kernel_.is_separable()) return impossible;
      if (const auto ms = costs.one_pass_ms(extent, kernel_.term_count(), output_)) return *ms;
      const auto terms = static_cast<double>(kernel_.term_count());
      // Adding a term moves one and a half times the bytes of a copy.
      return terms * costs.separable_ms(extent, output_) +
             (terms - 1) * 1.5 * costs.direct_ms({}, output_);
    }
    if (extent.voxels() > Kernel::max_weights) return impossible;
    if (method == Method::direct) return costs.direct_ms(extent, output_);
    // Deep tiles need far more memory than separable passes, and are never much faster.
    const bool too_deep =
        options_.method == Method::automatic && extent.z > 1 && kernel_.is_separable();
    return too_deep ? impossible : costs.fft_ms(extent, output_);
  }

  Method cheapest_method() const {
    return std::min({Method::direct, Method::separable, Method::fft},
                    [&](Method a, Method b) { return cost_of(a) < cost_of(b); });
  }

  Window window_at(const Placement& place, Offset origin) const {
    for (int axis = 0; axis < 3; ++axis)
      origin[axis] += place.output[axis].begin - place.input[axis].begin;
    return {origin, options_.border, static_cast<float>(options_.fill)};
  }

  const ConvolveOptions& options_;
  Kernel kernel_;        // Folded to the input.
  Extent whole_kernel_;  // Its extent before that.
  Extent input_extent_, output_;
  Offset centre_;  // The tap that lies on the output voxel.
  Offset origin_;  // The input voxel under the first tap of the first output.
  Method method_ = Method::direct;
  std::unique_ptr<Correlator> correlator_;
  double ms_per_voxel_ = 0;
};

class Convolve final : public Operation {
 public:
  explicit Convolve(ConvolveOptions options) : options_(std::move(options)) {}

  Facts parameters() const override {
    return {{"kernel", options_.kernel.text},
            {"correlate", options_.correlate},
            {"normalize", options_.normalize},
            {"border", std::string(border_names.at(static_cast<int>(options_.border)))},
            {"fill", options_.fill},
            {"size", std::string(output_size_names.at(static_cast<int>(options_.size)))},
            {"method", std::string(method_names.at(static_cast<int>(options_.method)))}};
  }

  std::unique_ptr<Stage> attach(const Step& step) const override {
    return std::make_unique<Convolution>(options_, step);
  }

 private:
  ConvolveOptions options_;
};

}  // namespace

void ConvolveOptions::validate() const {
  if (!std::isfinite(static_cast<float>(fill))) {
    throw UsageError(fmt::format("--fill is {}; give a finite number, such as 0", fill));
  }
  if (fill != 0 && border != Border::constant) {
    throw UsageError("--fill is the value beyond a constant border; add --border constant");
  }
  try {
    correlation_kernel(*this, {{.extent = {2, 2}}});
  } catch (const UsageError&) {
    throw;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a volume may yet suit the kernel.
  }
}

std::unique_ptr<Operation> make_convolve(ConvolveOptions options) {
  options.validate();
  return std::make_unique<Convolve>(std::move(options));
}

}  // namespace gpuimg
