#pragma once

#include <filesystem>
#include <string>

#include "core/image/bias_model.hpp"

namespace gpuimg {

std::string bias_model_text(const BiasModel& model);

// Throws Error, without the file's name.
BiasModel read_bias_model(const std::filesystem::path& path);

}  // namespace gpuimg
