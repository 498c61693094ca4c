#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include "core/ops/operation.hpp"

namespace gpuimg {

enum class ModelKind { smooth, polynomial };
inline constexpr std::array<std::string_view, 2> model_names{"smooth", "polynomial"};

struct BiasOptions {
  std::optional<ModelKind>
      model;  // By default smooth, unless a degree is given or the scan is thin.
  int degree = 0, add_degree = 0;  // 0 where not given.

  void validate() const;  // Throws UsageError.
};

// Fits a model to the first frame, unless the step has one, and takes its field out of all frames.
// Throws UsageError.
std::unique_ptr<Operation> make_biascorrect(BiasOptions options);

}  // namespace gpuimg
