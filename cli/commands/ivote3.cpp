#include <fmt/core.h>

#include <memory>
#include <string>

#include "cli/command.hpp"
#include "cli/commands/point_options.hpp"
#include "cli/shared_options.hpp"
#include "core/ops/votes/ivote3.hpp"

namespace gpuimg {
namespace {

struct Ivote3Arguments {
  Ivote3Options ivote3;
  std::string votes, rounds;
};

}  // namespace

OperationFactory define_ivote3(Options& options) {
  auto given = std::make_shared<Ivote3Arguments>();
  Ivote3Options& ivote3 = given->ivote3;
  add_lengths(options, "--radius", ivote3.radius,
              "The cells' typical radius r, in voxels or as a length such as 5um")
      .required();
  options.choice("--polarity", ivote3.polarity, polarity_names,
                 "Whether cells are brighter or darker than what is round them");
  options.parsed(
      "--threshold", "NUMBER|auto",
      [&ivote3](const std::string& text) { ivote3.threshold = parse_threshold(text); },
      "Keep cells above this contrast, in the file's units (default: chosen for each frame)");
  options.flag(
      "--check-shape", ivote3.check_shape,
      "With a --threshold, still drop peaks on edges and surfaces, as the automatic one does");
  options.flag("--subvoxel", ivote3.subvoxel, "Give positions between the voxels");
  options.text("--votes", "FILE", given->votes, "Write the last round's votes (.vol by default)");
  options.text("--dump-rounds", "DIR", given->rounds,
               "Write each round's votes, as STEM-round-00.vol and so on");
  const auto add_to_batch = add_point_options(options);
  options.group("Voting (lengths are in voxels, or such as 2um; r is --radius)");
  add_lengths(options, "--sigma", ivote3.sigma, "The blur before the gradient (default: 0.2 r)");
  add_lengths(options, "--reach", ivote3.reach,
              "The cones' length (default: 2 r; 1.6 r in 2-D; 1.5 r with --voters all)");
  options.number("--phi", ivote3.phi, "The first cone's half-angle, in degrees");
  options.number("--d-phi", ivote3.d_phi,
                 "The degrees that the half-angle loses in each round (default: phi / iterations)");
  options.integer("--iterations", ivote3.iterations, 1, 100, "Rounds of voting");
  options.choice("--voters", ivote3.voters, voters_names,
                 "Which voxels vote; all is the way of STIM ivote3, and far slower");
  add_lengths(options, "--conn", ivote3.conn,
              "A centre has most votes within this distance (default: 0.6 r)");
  return [given, add_to_batch](const StepRequest& step) {
    add_to_batch(step);
    step.writes(Side::votes, {given->votes, ".vol"});
    for (int round = 0; round < given->ivote3.iterations && !given->rounds.empty(); ++round) {
      step.writes(Side::votes_of_round,
                  {given->rounds + (given->rounds.ends_with('/') ? "" : "/"),
                   fmt::format("-round-{:02}.vol", round)},
                  round);
    }
    return make_ivote3(given->ivote3);
  };
}

}  // namespace gpuimg
