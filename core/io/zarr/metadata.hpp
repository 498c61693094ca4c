#pragma once

#include "core/base/json.hpp"
#include "core/io/zarr/array.hpp"

// The JSON of Zarr's versions 2 and 3. Json::exception means that it is damaged.
namespace gpuimg {

// A group or an array.
struct ZarrNode {
  explicit ZarrNode(std::filesystem::path folder);  // Throws Error.

  Index dimensions() const { return std::ssize(array.at("shape")); }
  std::vector<std::string> dimension_names() const;  // Perhaps none.
  // `axes` says what each dimension is. Throws Error.
  ZarrArray to_array(const std::vector<int>& axes) const;

  std::filesystem::path folder;
  int version = 3;
  nlohmann::json array;  // Null for a group.
  nlohmann::json attributes;
};

// The value of `key`, or null.
const nlohmann::json& member(const nlohmann::json& object, const char* key);

// An array of the kind that ChunkWriter makes, with the sizes of `array`.
ZarrArray for_writing(ZarrArray array, int version);
void write_array_node(const ZarrArray& array, int version);
void write_group_node(const std::filesystem::path& folder, const Json& attributes, int version);

}  // namespace gpuimg
