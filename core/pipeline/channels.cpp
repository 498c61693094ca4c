#include "core/pipeline/channels.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuimg {

std::string describe_channel(const ImageInfo& image, Index channel) {
  const std::string name = image.channel_name(channel);
  return name.empty() ? std::to_string(channel) : fmt::format("{} ({})", channel, name);
}

Range pick_channels(const ImageInfo& image, std::string_view choice) {
  if (choice.empty()) return {0, image.channels};
  if (const auto index = parse_number<Index>(choice);
      index && *index >= 0 && *index < image.channels) {
    return {*index, *index + 1};
  }
  std::string choices;
  for (Index channel = 0; channel < image.channels; ++channel) {
    if (to_lower(image.channel_name(channel)) == to_lower(choice)) return {channel, channel + 1};
    if (channel < 8 || channel == image.channels - 1) {
      choices += (channel == 0  ? ""
                  : channel > 8 ? ", ... "
                                : ", ") +
                 describe_channel(image, channel);
    }
  }
  throw Error(fmt::format("there is no channel {}; give --channel one of {}", choice, choices));
}

ImageInfo with_channels(ImageInfo image, Range channels) {
  if (channels.size() == image.channels) return image;
  if (!image.channel_names.empty()) image.channel_names = {image.channel_names.at(channels.begin)};
  image.channels = 1;
  image.colour = ColourModel::none;
  return image;
}

}  // namespace gpuimg
