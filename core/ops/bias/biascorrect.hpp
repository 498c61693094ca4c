#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "core/ops/operation.hpp"

namespace gpuimg {

enum class ModelKind { smooth, polynomial };
inline constexpr std::array<std::string_view, 2> model_names{"smooth", "polynomial"};

struct BiasOptions {
  std::optional<ModelKind>
      model;  // By default smooth, unless a degree is given or the scan is thin.
  int degree = 0, add_degree = 0;   // 0 where not given.
  std::optional<double> stiffness;  // Times the usual one.
  // The file's frames whose mean is fitted. By default it is the first that is seen; an empty list
  // is all.
  std::optional<std::vector<Index>> fit_frames;

  void validate() const;  // Throws UsageError.
};

// Fits a model to one frame or a mean, unless the step has one, and takes its field out of all
// frames. Throws UsageError.
std::unique_ptr<Operation> make_biascorrect(BiasOptions options);

}  // namespace gpuimg
