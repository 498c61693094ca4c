#pragma once

#include "core/image/bias_model.hpp"
#include "core/ops/detector.hpp"

namespace gpuimg {

enum class ModelKind { smooth, polynomial };
inline constexpr std::array<std::string_view, 2> model_names{"smooth", "polynomial"};

struct BiasOptions {
  std::optional<ModelKind>
      model;  // By default smooth, unless a degree is given or the scan is thin.
  int degree = 0, add_degree = 0;  // 0 where not given.

  void validate() const;  // Throws UsageError.
};

// The names of side inputs and outputs.
inline constexpr const char *given_model = "given model", *saved_model = "model";
inline constexpr const char *corrected_scan = "corrected", *bias_field = "field";

// Fits a model to a scan, and takes a model's field out of one.
class Corrector final : public Operation {
 public:
  explicit Corrector(const BiasOptions& options);

  Facts parameters() const override;
  double estimated_ms(const Subject& subject, Index channels, Backend& cpu) const override;

  // Both throw Error for a scan that they cannot take.
  BiasModel fit(const Subject& subject, Backend& backend, Frame& scan, Frame* mask,
                Facts& results) const;
  // Delivers the corrected scan, and the field where that is wanted.
  static void apply(const BiasModel& model, const Subject& subject, Backend& backend, Frame& scan);

 private:
  BiasOptions options_;
};

}  // namespace gpuimg
