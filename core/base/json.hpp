#pragma once

#include <nlohmann/json.hpp>

#include <string>

namespace gpuimg {

using Json = nlohmann::ordered_json;

// File names need not be UTF-8, and one that is not must not cost the whole document.
inline std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace gpuimg
