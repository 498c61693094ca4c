#include "core/io/zarr/metadata.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <limits>
#include <numeric>
#include <utility>

#include "core/image/visit_type.hpp"
#include "core/io/header_text.hpp"
#include "core/io/limits.hpp"
#include "core/io/numpy/npy_header.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

using Stored = nlohmann::json;

Error bad_metadata(std::string_view key) {
  return damaged_file(fmt::format("\"{}\" in its metadata has no valid value", key));
}

// Python writes NaN and Infinity bare, which is no JSON, so they get quotes. Also bounds the
// nesting.
std::string as_strict_json(std::string_view text) {
  constexpr int deepest = 64;
  std::string strict;
  bool is_in_string = false;
  for (int depth = 0; !text.empty();) {
    std::size_t length = is_in_string && text[0] == '\\' ? 2 : 1;
    is_in_string ^= text[0] == '"';
    if (!is_in_string)
      depth += text[0] == '[' || text[0] == '{' ? 1 : text[0] == ']' || text[0] == '}' ? -1 : 0;
    if (depth > deepest) throw damaged_file("its metadata are nested over 64 deep");
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!is_in_string && text.starts_with(word)) length = word.size();
    }
    const std::string_view quote = length > 2 ? "\"" : "";
    strict.append(quote).append(text.substr(0, length)).append(quote);
    text.remove_prefix(std::min(length, text.size()));
  }
  return strict;
}

// Null if there is no such file.
Stored read_json(const fs::path& path) {
  std::error_code ignored;
  if (fs::symlink_status(path, ignored).type() == fs::file_type::not_found) return {};
  try {
    InputFile file(path);
    if (file.size() > max_header_bytes) throw damaged_file("it is over the limit of 64 MiB");
    Stored json = Stored::parse(as_strict_json(file.read_text(0, file.size())), nullptr, false);
    if (!json.is_object()) throw damaged_file("its JSON is cut short or damaged");
    return json;
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

void write_json_file(const fs::path& path, const Json& json) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error || !std::ofstream(path)) throw write_failure(error ? error.value() : errno);
  OutputFile file(path);
  file.append(to_text(json, 2) + "\n");
  file.close();
}

// "uint16" for u16.
std::string version_3_name(PixelType type) {
  return fmt::format("{}{}",
                     is_float(type)      ? "float"
                     : is_unsigned(type) ? "uint"
                                         : "int",
                     8 * size_of(type));
}

PixelType version_3_type(const Stored& name) {
  for (std::size_t i = 0; i < pixel_type_names.size(); ++i) {
    if (name == version_3_name(static_cast<PixelType>(i))) return static_cast<PixelType>(i);
  }
  if (name == "bool") return PixelType::u8;
  throw Error(fmt::format("the array holds {}; save integers or real floats, with astype()",
                          excerpt(name.dump())));
}

template <class T>
T fill_value_of(const Stored& fill) {
  if (fill.is_null() || fill.is_boolean()) return static_cast<T>(fill == true ? 1.0F : 0.0F);
  const std::string text = fill.is_string() ? fill.get<std::string>() : fill.dump();
  if constexpr (std::is_integral_v<T>) {
    if (const auto value =
            parse_number<T>(text.ends_with(".0") ? text.substr(0, text.size() - 2) : text))
      return *value;
  } else if (text.starts_with("0x") && text.size() == 2 + 2 * sizeof(T)) {
    std::uint64_t bits = 0;
    if (*std::from_chars(text.data() + 2, text.data() + text.size(), bits, 16).ptr == '\0')
      return std::bit_cast<std::array<T, 8 / sizeof(T)>>(bits)[0];
  } else if (const auto value = parse_number<double>(text)) {
    return static_cast<T>(*value);
  }
  throw bad_metadata("fill_value");
}

// `order` has the axis of each of the list's numbers.
PerAxis sizes_at(const Stored& object, const char* key, const std::vector<int>& order) {
  const Stored& list = object.at(key);
  if (!list.is_array() || list.size() != order.size()) throw bad_metadata(key);
  PerAxis sizes = ones;
  double product = 1;
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (!list[i].is_number_unsigned()) throw bad_metadata(key);
    product *= list[i].get<double>();
    if (product < 1 || product > real(max_values))
      throw Error(
          fmt::format("\"{}\" is {}, outside the limits of 1 to 2^48 values; check its sizes", key,
                      excerpt(list.dump())));
    sizes[order[i]] = list[i].get<Index>();
  }
  return sizes;
}

char separator_of(const Stored& value, char otherwise) {
  if (!value.is_null() && value != "." && value != "/") throw bad_metadata("separator");
  return value.is_null() ? otherwise : value.get<std::string>().front();
}

// OME-Zarr 0.2 nests its chunks without saying so. The first few entries tell.
bool has_folders(const fs::path& array) {
  std::error_code ignored;
  for (int seen = 0; const fs::directory_entry& entry : fs::directory_iterator(array, ignored)) {
    if (parse_number<Index>(entry.path().filename().string()) && entry.is_directory(ignored))
      return true;
    if (++seen == 16) break;
  }
  return false;
}

void read_version_2(const Stored& json, ZarrArray& array) {
  const Stored& type = json.at("dtype");
  const std::string code = type.is_string() ? type.get<std::string>() : type.dump();
  array.type = numpy_type(code);
  array.big_endian = code.starts_with('>');
  array.shard = array.chunk = sizes_at(json, "chunks", array.axes);
  array.separator =
      separator_of(member(json, "dimension_separator"), has_folders(array.folder) ? '/' : '.');
  if (json.at("order") != "C" && json.at("order") != "F") throw bad_metadata("order");
  if (json.at("order") == "F") std::ranges::reverse(array.order_in_chunk);
  for (const Stored& filter : member(json, "filters"))
    array.codecs.push_back(zarr_codec(filter.at("id")));
  if (const Stored& codec = member(json, "compressor"); !codec.is_null())
    array.codecs.push_back(zarr_codec(codec.at("id")));
}

// A part of version 3 is its name, or has that and a configuration.
std::string name_of_part(const Stored& part) { return part.is_string() ? part : part.at("name"); }
const Stored& setting(const Stored& part, const char* key) {
  return member(member(part, "configuration"), key);
}

bool is_big(const Stored& bytes_codec) {
  const Stored& endian = setting(bytes_codec, "endian");
  if (!endian.is_null() && endian != "little" && endian != "big") throw bad_metadata("endian");
  return endian == "big";
}

void transpose(const Stored& order, std::vector<int>& axes) {
  if (order == "F") std::ranges::reverse(axes);
  if (order == "F" || order == "C") return;
  std::vector<int> numbers(axes.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  if (!std::ranges::is_permutation(order, Stored(numbers))) throw bad_metadata("order");
  std::ranges::transform(order, numbers.begin(), [&](int number) { return axes[number]; });
  axes = numbers;
}

void read_sharding(const Stored& codec, ZarrArray& array) {
  array.has_index = true;
  array.order_in_index = array.order_in_chunk;
  array.chunk = sizes_at(codec.at("configuration"), "chunk_shape", array.order_in_index);
  const Stored& location = setting(codec, "index_location");
  if (!location.is_null() && location != "start" && location != "end")
    throw bad_metadata("index_location");
  array.index_comes_first = location == "start";
  for (const Stored& own : setting(codec, "index_codecs")) {
    const std::string name = name_of_part(own);
    if (name == "bytes") {
      array.index_is_big_endian = is_big(own);
    } else if (name != "crc32c" || std::exchange(array.index_has_checksum, true)) {
      throw Error(fmt::format(
          "the codec \"{}\" is not read in a shard's index; save the array again without it",
          excerpt(name)));
    }
  }
}

void read_codecs(const Stored& codecs, ZarrArray& array) {
  bool has_bytes = false;
  for (const Stored& codec : codecs) {
    const std::string name = name_of_part(codec);
    if (name == "transpose" && !has_bytes) {
      transpose(setting(codec, "order"), array.order_in_chunk);
    } else if (name == "bytes" && !std::exchange(has_bytes, true)) {
      array.big_endian = is_big(codec);
    } else if (name == "sharding_indexed" && !has_bytes) {
      if (array.has_index || &codec != &codecs.back())
        throw Error(
            "a \"sharding_indexed\" within another codec is not read; save the array again with "
            "plain shards");
      read_sharding(codec, array);
      return read_codecs(setting(codec, "codecs"), array);
    } else {
      array.codecs.push_back(zarr_codec(name));
    }
  }
  if (!has_bytes) throw bad_metadata("codecs");
}

void read_version_3(const Stored& json, ZarrArray& array) {
  array.type = version_3_type(json.at("data_type"));
  const Stored &grid = json.at("chunk_grid"), &keys = json.at("chunk_key_encoding");
  const auto refuse = [](const Stored& part) {
    throw Error(
        fmt::format("the extension \"{}\" of Zarr is not read; save the array again without it",
                    excerpt(name_of_part(part))));
  };
  if (name_of_part(grid) != "regular") refuse(grid);
  if (name_of_part(keys) != "default" && name_of_part(keys) != "v2") refuse(keys);
  std::ranges::for_each(member(json, "storage_transformers"), refuse);
  if (name_of_part(keys) == "default") array.key_prefix = "c";
  array.separator = separator_of(setting(keys, "separator"), array.key_prefix.empty() ? '.' : '/');
  array.shard = array.chunk = sizes_at(grid.at("configuration"), "chunk_shape", array.axes);
  read_codecs(json.at("codecs"), array);
}

void check_chunks(const ZarrArray& array) {
  double chunks = 1;
  for (const int axis : array.axes) {
    if (array.shard[axis] % array.chunk[axis] != 0)
      throw damaged_file("its chunks do not divide its shards");
    chunks *= real(ceil_div(array.shape[axis], array.chunk[axis]));
  }
  const auto require = [](bool holds, const char* what) {
    if (!holds) throw Error(fmt::format("{}; check its sizes, or save it with other chunks", what));
  };
  require(array.chunk_bytes() <= max_chunk_bytes, "its chunks are over the limit of 1 GiB");
  require(product_of(array.shard) / product_of(array.chunk) <= 1 << 20,
          "its shards are over the limit of 2^20 chunks");
  require(chunks <= 0x1p32, "it is over the limit of 2^32 chunks");
  require(array.codecs.size() <= 8, "it is over the limit of 8 codecs");
}

}  // namespace

const Stored& member(const Stored& object, const char* key) {
  static const Stored absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

ZarrNode::ZarrNode(fs::path folder) : folder(std::move(folder)) {
  Stored json = read_json(this->folder / "zarr.json");
  if (json.is_null()) {
    version = 2;
    json = array = read_json(this->folder / ".zarray");
    if (json.is_null()) json = read_json(this->folder / ".zgroup");
    attributes = read_json(this->folder / ".zattrs");
  } else {
    attributes = std::move(json["attributes"]);
    if (json["node_type"] != "group") array = json;
  }
  if (json.is_null())
    throw Error(
        fmt::format("{} has no zarr.json, .zgroup or .zarray; if its writer was stopped or hidden "
                    "files were not copied, make it again",
                    this->folder.string()));
  if (json["zarr_format"] != version)
    throw Error(fmt::format("Zarr version {} is not read; save it as version 2 or 3",
                            excerpt(json["zarr_format"].dump())));
}

std::vector<std::string> ZarrNode::dimension_names() const {
  std::vector<std::string> names;
  for (const Stored& name :
       version == 3 ? member(array, "dimension_names") : member(attributes, "_ARRAY_DIMENSIONS"))
    names.push_back(name.is_string() ? name.get<std::string>() : "");
  return names;
}

ZarrArray ZarrNode::to_array(const std::vector<int>& axes) const {
  ZarrArray result{.folder = folder,
                   .shape = sizes_at(array, "shape", axes),
                   .axes = axes,
                   .order_in_chunk = axes};
  (version == 2 ? read_version_2 : read_version_3)(array, result);
  check_chunks(result);
  visit_type(result.type, [&]<class T>(T) {
    const T fill = fill_value_of<T>(member(array, "fill_value"));
    std::memcpy(result.fill.data(), &fill, sizeof fill);
  });
  return result;
}

ZarrArray for_writing(ZarrArray array, int version) {
  array.order_in_chunk = array.order_in_index = array.axes;
  array.codecs = {ZarrCodec::blosc};
  if (version == 2) {
    array.shard = array.chunk;
  } else {
    array.codecs.push_back(ZarrCodec::crc32c);  // Blosc notices only some damage.
    array.has_index = array.index_has_checksum = true;
    array.key_prefix = "c";
  }
  check_chunks(array);
  return array;
}

void write_array_node(const ZarrArray& array, int version) {
  const auto listed = [&](const auto& values) {
    Json list;
    for (const int axis : array.axes) list.push_back(values[axis]);
    return list;
  };
  const Json names = listed(std::array{"x", "y", "z", "c", "t"});
  const Index size = size_of(array.type);
  Json blosc{{"cname", "zstd"},
             {"clevel", ChunkCoder::level},
             {"blocksize", ChunkCoder::block_bytes(size)}};
  if (version == 2) {
    blosc.update({{"id", "blosc"}, {"shuffle", 1}});
    write_json_file(array.folder / ".zattrs", {{"_ARRAY_DIMENSIONS", names}});
    return write_json_file(array.folder / ".zarray", {{"zarr_format", 2},
                                                      {"shape", listed(array.shape)},
                                                      {"chunks", listed(array.chunk)},
                                                      {"dtype", numpy_description(array.type)},
                                                      {"compressor", blosc},
                                                      {"fill_value", 0},
                                                      {"order", "C"},
                                                      {"filters", nullptr},
                                                      {"dimension_separator", "/"}});
  }
  const auto part = [](const char* name, const Json& configuration) {
    return Json{{"name", name}, {"configuration", configuration}};
  };
  blosc.update({{"shuffle", "shuffle"}, {"typesize", size}});
  const Json bytes = part("bytes", {{"endian", "little"}}), checksum{{"name", "crc32c"}};
  const Json sharding{{"chunk_shape", listed(array.chunk)},
                      {"codecs", {bytes, part("blosc", blosc), checksum}},
                      {"index_codecs", Json::array({bytes, checksum})},
                      {"index_location", "end"}};
  write_json_file(array.folder / "zarr.json",
                  {{"zarr_format", 3},
                   {"node_type", "array"},
                   {"shape", listed(array.shape)},
                   {"data_type", version_3_name(array.type)},
                   {"chunk_grid", part("regular", {{"chunk_shape", listed(array.shard)}})},
                   {"chunk_key_encoding", part("default", {{"separator", "/"}})},
                   {"fill_value", 0},
                   {"codecs", Json::array({part("sharding_indexed", sharding)})},
                   {"dimension_names", names}});
}

void write_group_node(const fs::path& folder, const Json& attributes, int version) {
  if (version == 3)
    return write_json_file(
        folder / "zarr.json",
        {{"zarr_format", 3}, {"node_type", "group"}, {"attributes", attributes}});
  write_json_file(folder / ".zattrs", attributes);
  write_json_file(folder / ".zgroup", {{"zarr_format", 2}});
}

}  // namespace gpuimg
