#include <algorithm>
#include <memory>
#include <string>

#include "cli/command.hpp"
#include "core/base/text.hpp"
#include "core/ops/bias/biascorrect.hpp"

namespace gpuimg {
namespace {

struct BiasArguments {
  BiasOptions bias;
  std::string mask, weights, field, saved, applied;
};

std::vector<Index> parse_frame_list(const std::string& text) {
  std::vector<Index> frames;
  if (to_lower(trim(text)) == "all") return frames;
  for (const std::string_view field : split(text, ","))
    frames.push_back(parse_number<Index>(trim(field)).value_or(-1));
  std::ranges::sort(frames);
  if (frames.front() < 0) throw UsageError("give all, or numbers counted from 0, such as 0,12,24");
  frames.erase(std::unique(frames.begin(), frames.end()), frames.end());
  return frames;
}

void add_side_files(const BiasArguments& given, const StepRequest& step) {
  const bool describes_fit = given.bias.model || given.bias.degree + given.bias.add_degree > 0 ||
                             !(given.mask + given.weights).empty() || given.bias.stiffness ||
                             given.bias.fit_frames;
  if (!given.applied.empty() && describes_fit) {
    throw UsageError(
        "--apply fits nothing, so it takes no option of the fit, such as --model or --mask; leave "
        "those out");
  }
  if (!(given.saved + given.applied).empty() && step.per_plane) {
    throw UsageError(
        "--per-plane fits each plane, but a model file holds one fit; leave --per-plane out");
  }
  step.reads(Side::mask, {given.mask});
  step.reads(Side::weights, {given.weights});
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
  options.text("--weights", "PATH", given->weights,
               "How much each voxel counts, from 0 up, as N4's weight image; named like --mask");
  options.parsed(
      "--fit-frames", "LIST|all",
      [given](const std::string& text) { given->bias.fit_frames = parse_frame_list(text); },
      "Fit the mean of these frames, such as 0,12,24 (default: the first)");
  options.number(
      "--stiffness", bias.stiffness,
      "A factor on the penalty for bending; higher keeps more of the anatomy (default: 1)");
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
