#include "core/flow/checkpoints.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <fstream>
#include <random>
#include <tuple>
#include <utility>

#include "core/base/text.hpp"
#include "core/io/files/file.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// The folder holds
//   settings     this line and the run's settings
//   shared       if shards have worked on it
//   done/BOX     a BlockRecord for each finished box
//   store/       a store's files so far
//   ender/WHO    the run that ends the job
//   run-WHO-N/   the files that one run is making
constexpr std::string_view blocks_tag = "gpuimg-blocks=1;";

fs::path blocks_folder(const fs::path& output) {
  return output.parent_path() /
         fmt::format("{}{}.blocks", own_file_prefix, output.filename().string());
}

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::string text_in(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

void write_new(const fs::path& path, std::string_view text) {
  if (!std::ofstream(path)) throw write_failure(errno);
  OutputFile file(path);
  file.append(text);
  file.close();
}

std::string first_difference(std::string_view theirs, std::string_view ours) {
  const auto lacking = [](std::string_view from, std::string_view in) {
    const auto own = split(from, ";"), other = split(in, ";");
    const auto found = std::ranges::find_if(
        own, [&](std::string_view fact) { return std::ranges::count(other, fact) == 0; });
    return found == own.end() ? std::string_view() : *found;
  };
  const std::string_view old = lacking(theirs, ours), now = lacking(ours, theirs);
  if (old.starts_with("inputs=") && now.starts_with("inputs="))
    return "other input files, or ones that have changed since";
  const bool is_added = old.empty() || old.starts_with("inputs=");
  return fmt::format("other options ({} {})", is_added ? "without" : "with",
                     (is_added ? now : old).substr(0, 80));
}

// Adds what is left of `box` without `hole`, in pieces that keep rows and planes whole.
void add_rest(Box box, const Box& hole, std::vector<Box>& rest) {
  for (const int axis : {2, 1, 0}) {
    for (const Range side :
         {Range{box[axis].begin, hole[axis].begin}, Range{hole[axis].end, box[axis].end}}) {
      if (side.size() > 0) rest.emplace_back(box)[axis] = side;
    }
    box[axis] = box[axis].shared_with(hole[axis]);
  }
}

std::array<Index, 4> place_in_file(const Box& box) {
  return {box.frame, box.z.begin, box.y.begin, box.x.begin};
}

}  // namespace

Box share_of(Box whole, Extent grain, Shard shard) {
  constexpr int frames = 3;
  std::array<Range, 4> sides{whole.x, whole.y, whole.z, Range{0, whole.frames}};
  while (shard.count > 1) {
    const Index lower = shard.count / 2;
    const double wanted = real(lower) / real(shard.count);
    std::optional<std::tuple<double, Index, int, Index>>
        best;  // Imbalance, shortness, axis and cut.
    for (int axis = 0; axis <= frames; ++axis) {
      const Index size = sides[axis].size(), step = axis == frames ? 1 : grain[axis];
      if (size <= step) continue;
      const Index cut = step * std::clamp<Index>(std::llround(wanted * real(size) / real(step)), 1,
                                                 (size - 1) / step);
      const double got = real(cut) / real(size),
                   imbalance = std::max({got / wanted, (1 - got) / (1 - wanted), 1.02});
      // Frames have no halo, and a cut in x breaks a file's rows.
      const std::tuple choice(imbalance,
                              axis == frames ? -Cost::impossible
                              : axis == 0    ? -size / 2
                                             : -size,
                              axis, cut);
      best = std::min(best.value_or(choice), choice);
    }
    if (!best) break;
    Range& side = sides[std::get<2>(*best)];
    const bool is_lower = shard.index < lower;
    const Index middle = side.begin + std::get<3>(*best);
    (is_lower ? side.end : side.begin) = middle;
    shard = is_lower ? Shard{shard.index, lower} : Shard{shard.index - lower, shard.count - lower};
  }
  return {sides[0], sides[1], sides[2], sides[frames].begin,
          shard.index == 0 ? sides[frames].size() : 0};
}

const char* BlockRecord::take(std::size_t count, std::size_t size) {
  if (count > (bytes.size() - taken) / size)
    throw Error(
        "a finished block is damaged; remove the hidden folder of blocks beside the output");
  return bytes.data() + std::exchange(taken, taken + count * size);
}

bool Checkpoints::exist_for(const fs::path& output) { return is_there(blocks_folder(output)); }

void Checkpoints::remove_spent(const fs::path& output) {
  if (is_there(blocks_folder(output) / "ender")) discard_folder(blocks_folder(output), output);
  if (is_zarr_node(output)) discard_folder(set_aside(output), output);
}

Checkpoints::Checkpoints(Run run, const Box& whole)
    : run_(std::move(run)),
      whole_(whole),
      who_(run_.shard ? fmt::format("{}-of-{}", run_.shard->index, run_.shard->count) : "all"),
      folder_(blocks_folder(run_.output)) {
  run_.settings.insert(0, blocks_tag);
  blaming(run_.output, [&] { open(); });
  list();
}

void Checkpoints::open() {
  std::error_code ignored;
  const std::string theirs = text_in(folder_ / "settings");
  const bool has_shards = is_there(folder_ / "shared");
  // With no store, that has moved to its place.
  const bool is_spent = !theirs.empty() && !is_there(store());
  const bool goes_on =
      run_.shard ||
      (run_.resumes && (theirs == run_.settings || !fs::is_empty(folder_ / "done", ignored)));
  if (is_spent || (!goes_on && !has_shards)) discard_folder(folder_, run_.output);

  if (!create()) {
    if (const std::string first = text_in(folder_ / "settings"); first != run_.settings) {
      throw Error(fmt::format("it was begun with {}; give the same, or remove {} to begin again",
                              first_difference(first, run_.settings), folder_.string()));
    }
    if (!run_.shard && !run_.resumes)
      throw Error(
          fmt::format("shards have begun it; give --resume to go on, or remove {} to begin again",
                      folder_.string()));
  }
  if (run_.shard) write_new(folder_ / "shared", "");
  const std::string start = fmt::format("run-{}-", who_);
  for (const fs::path& entry : fs::directory_iterator(folder_, ignored)) {
    if (entry.filename().string().starts_with(start)) fs::remove_all(entry, ignored);
  }
  workshop_ = folder_ / fmt::format("{}{:08x}", start, std::random_device{}());
  if (std::error_code error; !fs::create_directory(workshop_, error))
    throw write_failure(error.value());
}

// Unless it is there, or another node is quicker.
bool Checkpoints::create() const {
  if (is_there(folder_)) return false;
  StagedFiles staged(run_.output);
  const fs::path made = staged.stage_folder(folder_);
  write_new(made / "settings", run_.settings);
  std::error_code error;
  if (fs::create_directory(made / "done", error) && fs::create_directory(made / "store", error))
    fs::rename(made, folder_, error);
  if (error && !is_there(folder_)) throw write_failure(error.value());
  return !error;
}

Checkpoints::~Checkpoints() {
  std::error_code ignored;
  fs::remove_all(workshop_, ignored);
  if (std::uncaught_exceptions() > 0 && has_claimed_) fs::remove_all(folder_ / "ender", ignored);
  if (std::uncaught_exceptions() > 0 && !run_.shard && (!run_.resumes || finished_.empty()))
    discard_folder(folder_, run_.output);
}

void Checkpoints::list() {
  finished_.clear();
  std::error_code error, ignored;
  for (fs::directory_iterator entry(folder_ / "done", error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::vector<Index> n;
    for (const std::string_view number : split(name, "_"))
      n.push_back(parse_number<int>(number).value_or(-1));
    if (n.size() != 9 || std::ranges::min(n) < 0) continue;
    const Box box{{n[0], n[1]}, {n[2], n[3]}, {n[4], n[5]}, n[6], n[7]};
    // A machine that lost its power may have left one short.
    const bool is_whole = static_cast<Index>(entry->file_size(ignored) % 1'000'000'000) == n[8];
    if (is_whole && box == with_halo(box, {}, whole_.one_frame(0).extent()) && meet(box, box) &&
        box.frame + box.frames <= whole_.frames)
      note(box, name);
  }
}

void Checkpoints::note(const Box& box, const std::string& name) {
  for (Index i = 0; i < box.frames; ++i)
    finished_.emplace(place_in_file(box.one_frame(i)), Finished{box.one_frame(i), name});
}

std::vector<Box> Checkpoints::finished(Index frame) const {
  std::vector<Box> boxes;
  for (auto done = finished_.lower_bound({frame});
       done != finished_.end() && done->first[0] == frame; ++done)
    boxes.push_back(done->second.box);
  return boxes;
}

std::vector<Box> Checkpoints::gaps(const Box& part) const {
  std::vector<Box> rest{part};
  for (const Box& done : finished(part.frame)) {
    for (const Box& box : std::exchange(rest, {}))
      meet(box, done) ? add_rest(box, done, rest) : rest.push_back(box);
  }
  return rest;
}

std::vector<Box> Checkpoints::missing(const Box& part, const Demand& demand) const {
  std::vector<Box> boxes;
  const auto is_whole = [&](const Box& box) {
    return box.x == whole_.x && box.y == whole_.y && box.z == whole_.z;
  };
  for (Index i = 0; i < part.frames; ++i) {
    for (const Box& gap : gaps(part.one_frame(i))) {
      for (Box box : cut(gap.extent(), demand.block, gap.frame)) {
        box = box.moved_by(gap.corner());
        Box* const last = boxes.empty() ? nullptr : &boxes.back();
        if (last != nullptr && is_whole(*last) && is_whole(box) && last->frames < demand.frames &&
            last->frame + last->frames == box.frame) {
          ++last->frames;
        } else {
          boxes.push_back(box);
        }
      }
    }
  }
  std::ranges::sort(boxes, {}, place_in_file);
  return boxes;
}

Index Checkpoints::count_in(const Box& part) const {
  return std::ranges::count_if(finished_,
                               [&](const auto& done) { return meet(done.second.box, part); });
}

void Checkpoints::save(const Box& box, const BlockRecord& record) {
  const std::string name = fmt::format(
      "{}", fmt::join({box.x.begin, box.x.end, box.y.begin, box.y.end, box.z.begin, box.z.end,
                       box.frame, box.frames, std::ssize(record.bytes) % 1'000'000'000},
                      "_"));
  blaming(run_.output, [&] {
    write_new(workshop_ / name, record.bytes);
    if (std::rename((workshop_ / name).c_str(), (folder_ / "done" / name).c_str()) != 0)
      throw write_failure(errno);
  });
  note(box, name);
}

bool Checkpoints::claim_end() {
  list();
  const fs::path ender = folder_ / "ender";
  const bool ends = blaming(run_.output, [&] {
    // Another run has ended it just now, or has begun it again.
    if (!is_there(workshop_))
      return run_.shard
                 ? false
                 : throw Error(
                       "another run has taken it over; wait for that one, or choose another name");
    if (run_.shard && is_there(ender / who_)) return true;
    if (run_.shard && !missing(whole_, {whole_.extent()}).empty()) return false;
    // Of several nodes one succeeds, since a folder with something in it is never replaced.
    std::error_code error;
    for (const fs::path& made : {workshop_ / "claim", workshop_ / "claim" / who_})
      fs::create_directory(made, error);
    if (!error) fs::rename(workshop_ / "claim", ender, error);
    if (error && is_there(workshop_) && !is_there(ender)) throw write_failure(error.value());
    return !error || !run_.shard;
  });
  has_claimed_ = ends;
  if (ends) drop_overlaps();
  return ends;
}

// Two runs that worked on one part at the same time may have cut it in different ways.
void Checkpoints::drop_overlaps() {
  std::vector<Box> layer;
  std::erase_if(finished_, [&](const auto& done) {
    const Box& box = done.second.box;
    std::erase_if(layer, [&](const Box& other) {
      return other.frame < box.frame || other.z.end <= box.z.begin;
    });
    if (std::ranges::any_of(layer, [&](const Box& other) { return meet(other, box); })) return true;
    layer.push_back(box);
    return false;
  });
}

BlockRecord Checkpoints::load(const Box& box) const {
  const fs::path path = folder_ / "done" / finished_.find(place_in_file(box))->second.name;
  return blaming(path, [&] {
    InputFile file(path);
    return BlockRecord{file.read_text(0, file.size())};
  });
}

void Checkpoints::forget_damaged() {
  std::erase_if(finished_, [&](const auto& done) {
    const fs::path record = folder_ / "done" / done.second.name;
    std::error_code ignored;
    std::ifstream receipt(record);
    bool is_whole = receipt.is_open();
    std::string file;
    for (std::uintmax_t bytes = 0; is_whole && receipt >> bytes >> file;)
      is_whole = fs::file_size(store() / file, ignored) == bytes;
    if (!is_whole) fs::remove(record, ignored);
    return !is_whole;
  });
}

void Checkpoints::forget(const Box& box) {
  std::error_code ignored;
  fs::remove(folder_ / "done" / finished_.extract(place_in_file(box)).mapped().name, ignored);
}

}  // namespace gpuimg
