#include "core/job/side_outputs.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <optional>

#include "core/cpu/cpu_backend.hpp"
#include "core/io/bias_model_file.hpp"

namespace gpuimg {

struct SideOutputs::Image {
  // Spectra and gains are made on the CPU, so beside a GPU they need the chain once more.
  std::unique_ptr<Backend> cpu;
  std::optional<Input> input;
  std::optional<Pipeline> pipeline;

  Side side;
  Workspace* work = nullptr;
  std::unique_ptr<Source> source;
  std::optional<Thumbnail> thumbnail;
  std::unique_ptr<ImageSink> sink;
  Plan plan;
};

SideOutputs::SideOutputs(const Job& job, const JobOptions& options, Pipeline& main)
    : job_(job), options_(options), main_(main) {
  const Index last = std::ssize(options.chain) - 1;
  std::map<Side, std::string> unshown = job.side_outputs;
  for (const Side::Kind kind :
       job.preview.empty() ? std::vector<Side::Kind>{} : options.chain.back().traits().shown) {
    const auto saved = unshown.extract({last, kind});
    add_image({last, kind}, saved ? saved.mapped() : "", true);
  }
  for (const auto& [side, path] : unshown) {
    if (side.kind != Side::saved_model) add_image(side, path, false);
  }
}

SideOutputs::~SideOutputs() = default;

void SideOutputs::add_image(const Side& side, const std::string& path, bool is_shown) {
  Image& image = images_.emplace_back();
  image.side = side;
  const Look look = side.kind == Side::spectrum ? Look::spectrum
                    : side.kind == Side::gains  ? Look::gains
                                                : Look::picture;
  Pipeline* pipeline = &main_;
  if (look != Look::picture && !main_.work.is_host) {
    image.cpu = make_cpu_backend({.host_bytes = main_.work.budget.host});
    const Warn quiet = [](const std::string&) {};
    pipeline = &image.pipeline.emplace(job_, options_, image.input.emplace(job_, options_, quiet),
                                       *image.cpu, 0, quiet, side.step + 1);
  }
  image.work = &pipeline->work;

  PixelType type = path.empty()
                       ? PixelType::f32
                       : blaming(path, [&] { return nearest_writable_type(path, PixelType::f32); });
  if (!is_float(type) && look != Look::picture) type = PixelType::u8;
  if (!is_float(type) && look == Look::picture)
    main_.work.warn(path +
                    " has no floats, so its values are rounded; write .tif or .nii to keep them");
  image.source = pipeline->stage(side.step)->side_image(side, is_float(type) ? 0 : 255);

  Images* const images =
      dynamic_cast<Search*>(pipeline->stage(side.step)) != nullptr ? pipeline->images() : nullptr;
  ImageInfo info = images != nullptr ? pipeline->image().info() : image.source->info();
  info.type = type;
  info.metadata.erase(metadata_key::imagej_ranges);
  if (path.empty()) info.frames = 1;
  WriteOptions writing = options_.write;
  // Planes come one by one, so in a store they must share no file.
  if (images != nullptr && images->info().extent != info.extent) {
    writing.chunks = writing.chunks.value_or(Extent{512, 512});
    writing.chunks->z = 1;
  }
  image.sink =
      std::make_unique<ImageSink>(*image.work, info, ImageSink::Target{path, false, writing});
  if (images != nullptr) image.sink->place = std::bind_front(&Images::place, images);
  if (is_shown)
    image.sink->watch = std::bind_front(
        &Thumbnail::add, &image.thumbnail.emplace(info, Range{0, info.channels}, look));
  image.plan = image.sink->plan_for(*image.source);
}

Index SideOutputs::disk_bytes() const {
  Index most = 0;
  for (const Image& image : images_) most = std::max(most, image.plan.disk_bytes());
  return most;
}

void SideOutputs::create_files(StagedFiles& files) {
  for (Image& image : images_) image.sink->create_file(files);
}

void SideOutputs::make(StagedFiles& files) {
  for (Image& image : images_) {
    if (image.pipeline) {
      main_.work.backend.host_memory().release_spares();
      image.pipeline->prepare();
    }
    image.sink->pull(*image.source, image.plan);
    if (image.cpu) image.cpu->memory().release_spares();
  }
  for (const auto& [side, path] : job_.side_outputs) {
    if (side.kind != Side::saved_model) continue;
    const std::string text = bias_model_text(*main_.stage(side.step)->model());
    blaming(path, [&, &name = path] { files.stage_text(name, text); });
  }
}

std::vector<Panel> SideOutputs::panels() const {
  std::vector<Panel> panels;
  for (const Image& image : images_) {
    if (image.thumbnail)
      panels.push_back(panel_of(Side{0, image.side.kind}.name(), *image.thumbnail));
  }
  return panels;
}

std::vector<std::string> SideOutputs::files(const StagedFiles& staged) const {
  std::vector<std::string> names;
  for (const Image& image : images_)
    std::ranges::copy(image.sink->files(staged), std::back_inserter(names));
  for (const auto& [side, path] : job_.side_outputs) {
    if (side.kind == Side::saved_model) names.push_back(path);
  }
  return names;
}

}  // namespace gpuimg
