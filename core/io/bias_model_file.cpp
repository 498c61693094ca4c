#include "core/io/bias_model_file.hpp"

#include <fmt/core.h>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/io/files/file.hpp"

namespace gpuimg {
namespace {

constexpr int schema = 1;
constexpr Index most_bytes = 1 << 20;
constexpr int deepest = 16;
constexpr std::array<std::string_view, 3> world_names{"unknown", "RAS", "LPS"};

Json to_json(const PolynomialPart& part) {
  return {{"degree", part.degree}, {"weights", part.weights}, {"corrections", part.corrections}};
}

Json to_json(const VoxelGrid& grid) {
  const Geometry& geometry = grid.geometry;
  Json json{{"shape", {grid.extent.x, grid.extent.y, grid.extent.z}}};
  for (const auto& spacing : geometry.spacing)
    json["spacing"].push_back(spacing ? Json(*spacing) : Json());
  json["unit"] = geometry.unit;
  json["world"] = world_names[static_cast<int>(geometry.world)];
  if (geometry.origin) json["origin"] = *geometry.origin;
  if (geometry.directions) json["directions"] = *geometry.directions;
  return json;
}

const Json& field(const Json& object, const char* key) {
  if (!object.contains(key))
    throw Error(fmt::format("\"{}\" is missing; see the model file in docs/biascorrect.md", key));
  return object[key];
}

// A mistyped "multiplicative" would otherwise correct nothing, in silence.
void require_known_keys(const Json& object, std::initializer_list<std::string_view> known) {
  for (const auto& entry : object.items()) {
    const bool is_note = entry.value().is_string() || entry.key().starts_with('_');
    if (is_note || std::ranges::find(known, entry.key()) != known.end()) continue;
    throw Error(
        fmt::format("the key {} does not belong where it stands; check its spelling and place",
                    to_text(entry.key(), -1)));
  }
}

std::vector<double> numbers(const Json& list, const std::string& name, std::size_t count) {
  const auto is_number = [](const Json& value) {
    return value.is_number() && std::abs(value.get<double>()) < 1e30;
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_number)) {
    throw Error(
        fmt::format("\"{}\" is not a list of numbers; give {} in square brackets", name, count));
  }
  if (list.size() != count) {
    throw Error(
        fmt::format("\"{}\" has {} numbers, but needs {}; check it, and any degree beside it", name,
                    list.size(), count));
  }
  return list.get<std::vector<double>>();
}

Vector3 vector_from(const Json& list, const std::string& name) {
  const auto values = numbers(list, name, 3);
  return {values[0], values[1], values[2]};
}

int degree_of(const Json& part, int lowest, int highest) {
  const Json& degree = field(part, "degree");
  if (!degree.is_number() || degree < lowest || degree > highest || degree != degree.get<int>()) {
    throw Error(fmt::format("\"degree\" is {}; give a whole number from {} to {}",
                            to_text(degree, -1), lowest, highest));
  }
  return degree.get<int>();
}

std::optional<PolynomialPart> polynomial_from(const Json& model, const std::string& key) {
  if (!model.contains(key) || model[key].is_null()) return std::nullopt;
  const Json& part = model[key];
  const int degree = degree_of(part, 1, PolynomialPart::highest_degree);
  require_known_keys(part, {"degree", "weights", "corrections"});
  const std::size_t count = powers_up_to(degree).size();
  return PolynomialPart{degree, numbers(field(part, "weights"), "weights", count),
                        numbers(field(part, "corrections"), "corrections", count)};
}

SmoothPart smooth_from(const Json& part) {
  const int degree = degree_of(part, SmoothPart::degree, SmoothPart::degree);
  require_known_keys(part, {"degree", "first", "last", "constant", "weights"});
  return {vector_from(field(part, "first"), "first"), vector_from(field(part, "last"), "last"),
          field(part, "constant").get<double>(),
          numbers(field(part, "weights"), "weights", powers_up_to(degree).size())};
}

VoxelGrid grid_from(const Json& json) {
  VoxelGrid grid;
  Geometry& geometry = grid.geometry;
  const Vector3 shape = vector_from(field(json, "shape"), "shape");
  require_known_keys(json, {"shape", "spacing", "origin", "directions"});
  for (int axis = 0; axis < 3; ++axis) {
    const Json spacing = json.contains("spacing") ? json["spacing"].at(axis) : Json();
    if (!spacing.is_null()) geometry.spacing[axis] = spacing.get<double>();
    if (shape[axis] < 1 || shape[axis] > 1e12 || geometry.spacing[axis].value_or(1) <= 0) {
      throw Error("the grid's shape or spacing is not positive; save the model again");
    }
    grid.extent[axis] = static_cast<Index>(shape[axis]);
  }
  geometry.unit = standard_unit(json.value("unit", ""));
  const auto* const world = std::ranges::find(world_names, json.value("world", "unknown"));
  if (world == world_names.end()) throw Error("\"world\" is unknown; give RAS, LPS or unknown");
  geometry.world = static_cast<World>(world - world_names.begin());
  if (json.contains("origin")) geometry.origin = vector_from(json["origin"], "origin");
  if (json.contains("directions")) geometry.directions = json["directions"].get<Directions>();
  return grid;
}

BiasModel model_from(const Json& json) {
  if (!field(json, "schema").is_number())
    throw Error("\"schema\" is not a number; write it without quotes");
  if (json["schema"] != schema) {
    throw Error(
        fmt::format("its version is {}, but this gpuimg reads {}; use the release that wrote it, "
                    "or a later one",
                    to_text(json["schema"], -1), schema));
  }
  BiasModel model;
  if (field(json, "model") == "smooth") {
    require_known_keys(json, {"schema", "smooth", "clamp", "grid"});
    model.smooth = smooth_from(field(json, "smooth"));
  } else if (json["model"] == "polynomial") {
    require_known_keys(json, {"schema", "multiplicative", "additive", "clamp", "grid"});
    model.multiplicative = polynomial_from(json, "multiplicative");
    model.additive = polynomial_from(json, "additive");
  } else {
    throw Error(fmt::format("the model {} is unknown; give \"polynomial\" or \"smooth\"",
                            to_text(json["model"], -1)));
  }
  if (json.contains("clamp")) {
    const auto clamp = numbers(json["clamp"], "clamp", 2);
    if (clamp[0] > clamp[1] || clamp[1] <= 0)
      throw Error("\"clamp\" leaves no positive factor; give [low, high]");
    model.clamp = {clamp[0], clamp[1]};
  }
  if (json.contains("grid")) model.grid = grid_from(json["grid"]);
  return model;
}

}  // namespace

std::string bias_model_text(const BiasModel& model) {
  Json json{{"schema", schema}, {"model", model.smooth ? "smooth" : "polynomial"}};
  if (const auto& smooth = model.smooth) {
    json["smooth"] = {{"degree", SmoothPart::degree},
                      {"first", smooth->first},
                      {"last", smooth->last},
                      {"constant", smooth->constant},
                      {"weights", smooth->weights}};
  }
  if (model.multiplicative) json["multiplicative"] = to_json(*model.multiplicative);
  if (model.additive) json["additive"] = to_json(*model.additive);
  if (model.clamp) json["clamp"] = *model.clamp;
  if (model.grid) json["grid"] = to_json(*model.grid);
  return to_text(json, 2) + "\n";
}

BiasModel read_bias_model(const std::filesystem::path& path) {
  InputFile file(path);
  if (file.size() > most_bytes)
    throw Error("it is over 1 MiB, so it is no bias model; give a file from --save-model");
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > deepest)
      throw Error("it nests too deeply for a bias model; give a file from --save-model");
    return true;
  };
  try {
    return model_from(Json::parse(plain_text(file.read_text(0, file.size())), shallow, true, true));
  } catch (const Json::exception& error) {
    const std::string_view text = error.what();
    const std::string_view cause = text.substr(0, text.find("; last read"));  // That may be binary.
    throw Error(
        fmt::format("it is not a bias model ({}); mend that, or give a file from --save-model",
                    cause.substr(cause.find(']') + 2, 160)));
  }
}

}  // namespace gpuimg
