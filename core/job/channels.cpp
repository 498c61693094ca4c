#include "core/job/channels.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/io/metadata_keys.hpp"

namespace gpuimg {
namespace {

std::string list_channels(const ImageInfo& image) {
  constexpr Index most = 8;
  std::string list = describe_channel(image, 0);
  for (Index channel = 1; channel < std::min(image.channels, most); ++channel) {
    list += ", " + describe_channel(image, channel);
  }
  if (image.channels <= most) return list;
  return list + (image.channels > most + 1 ? ", ... " : ", ") +
         describe_channel(image, image.channels - 1);
}

}  // namespace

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
  for (Index channel = 0; channel < image.channels; ++channel) {
    if (to_lower(image.channel_name(channel)) == to_lower(choice)) return {channel, channel + 1};
  }
  throw Error(fmt::format("there is no channel {}; give --channel one of {}", choice,
                          list_channels(image)));
}

Index grey_channel(const ImageInfo& image, Range picked) {
  if (picked.size() == 1 || image.colour == ColourModel::grey_alpha) return picked.begin;
  if (image.colour != ColourModel::none) return luma;
  throw Error(fmt::format("it has {} channels; give --channel one of {}", image.channels,
                          list_channels(image)));
}

void warn_of_mixed_channels(const ImageInfo& image, Range picked, const Warn& warn) {
  if (grey_channel(image, picked) != luma || !image.metadata.contains(metadata_key::imagej_mode))
    return;
  warn(
      fmt::format("its {} ImageJ channels are stored as colours, so their luma is used; give "
                  "--channel one of {}",
                  image.channels, list_channels(image)));
}

ImageInfo grey_image(const ImageInfo& image, Range picked) {
  const Index channel = grey_channel(image, picked), first = std::max<Index>(channel, 0);
  ImageInfo grey = with_channels(image, {first, first + 1});
  if (channel == luma) {
    grey.metadata.erase(metadata_key::imagej_luts);
    grey.metadata.erase(metadata_key::imagej_ranges);
  }
  return grey;
}

ImageInfo with_channels(ImageInfo image, Range channels) {
  if (channels.size() == image.channels) return image;
  if (!image.channel_names.empty()) image.channel_names = {image.channel_names.at(channels.begin)};
  for (const char* key : {metadata_key::imagej_luts, metadata_key::imagej_ranges}) {
    const auto entry = image.metadata.find(key);
    if (entry == image.metadata.end()) continue;
    const std::size_t record = entry->second.size() / image.channels;
    entry->second = entry->second.substr(channels.begin * record, record);
  }
  image.channels = 1;
  image.colour = ColourModel::none;
  return image;
}

}  // namespace gpuimg
