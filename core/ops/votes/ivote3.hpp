#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include "core/ops/lengths.hpp"

namespace gpuimg {

enum class Voters { edges, all };
inline constexpr std::array<std::string_view, 2> voters_names{"edges", "all"};

struct Ivote3Options {
  Lengths radius;  // The cells' typical one. The lengths that are not given follow from it.
  Polarity polarity = Polarity::bright;
  Voters voters = Voters::edges;
  std::optional<Lengths> sigma, reach, conn;
  double phi = 25;              // The first cone's half-angle, in degrees.
  std::optional<double> d_phi;  // What it loses in each round.
  int iterations = 5;
  std::optional<double> threshold;
  bool check_shape = false;  // With no threshold it is always checked.
  bool subvoxel = false;

  void validate() const;  // Throws UsageError.
};

std::unique_ptr<Operation> make_ivote3(const Ivote3Options& options);

}  // namespace gpuimg
