#include <memory>
#include <string>

#include "cli/command.hpp"
#include "core/ops/bias/biascorrect.hpp"

namespace gpuimg {
namespace {

struct BiasArguments {
  BiasOptions bias;
  std::string mask, field, saved, applied;
};

void add_side_files(const BiasArguments& given, const StepRequest& step) {
  const bool describes_fit =
      given.bias.model || given.bias.degree + given.bias.add_degree > 0 || !given.mask.empty();
  if (!given.applied.empty() && describes_fit) {
    throw UsageError(
        "--apply fits nothing, so it takes no --model, degree or --mask; leave those out");
  }
  if (!(given.saved + given.applied).empty() && step.per_plane) {
    throw UsageError(
        "--per-plane fits each plane, but a model file holds one fit; leave --per-plane out");
  }
  step.reads(Side::mask, {given.mask});
  step.reads(Side::given_model, {given.applied, ".json"});
  step.writes(Side::field, {given.field});
  step.writes(Side::saved_model, {given.saved, ".json"});
}

}  // namespace

OperationFactory define_biascorrect(Options& options) {
  auto given = std::make_shared<BiasArguments>();
  BiasOptions& bias = given->bias;
  options.text("--mask", "PATH", given->mask,
               "Fit where this is above 0: a file, a folder, or a pattern such as "
               "masks/{stem}.nii.gz (default: the foreground)");
  options.choice("--model", bias.model, model_names,
                 "The field's form (default: smooth, or polynomial with a degree or a thin scan)");
  options.integer("--degree", bias.degree, 1, PolynomialPart::highest_degree,
                  "The degree of a multiplicative polynomial, 1 to 4 (default for that model: 3)");
  options.integer("--add-degree", bias.add_degree, 1, PolynomialPart::highest_degree,
                  "The degree of an additive polynomial, 1 to 4 (default: none)");
  options.text("--field", "FILE", given->field, "Write the field: corrected = input / field");
  options.text("--save-model", "FILE.json", given->saved, "Write the model, for --apply");
  options.text("--apply", "FILE.json", given->applied,
               "Correct by a saved model, on any grid, and fit nothing");
  return [given](const StepRequest& step) {
    add_side_files(*given, step);
    return make_biascorrect(given->bias);
  };
}

}  // namespace gpuimg
