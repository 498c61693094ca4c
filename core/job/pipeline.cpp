#include "core/job/pipeline.hpp"

#include <algorithm>
#include <string>

#include "core/io/bias_model_file.hpp"
#include "core/job/channels.hpp"
#include "core/job/overlay.hpp"

namespace gpuimg {

Pipeline::Pipeline(const Job& job, const JobOptions& options, Input& input, Backend& backend,
                   int repeat, const Warn& warn, Index steps)
    : work(backend, repeat, options.write.scratch_for(job.output), warn),
      file(work, job.input, *input.reader, with_channels(input.reader->info(), input.channels),
           input.channels.begin),
      job_(job),
      options_(options),
      input_(input) {
  for (Index step = 0; step < steps; ++step) {
    if (options.chain[step].operation) as_step(step, [&] { attach(step); });
  }
}

void Pipeline::as_step(Index step, const std::function<void()>& work) const {
  const std::string label = options_.label(step);
  try {
    work();
  } catch (const FileError& error) {
    throw label.empty() || error.path == job_.input
        ? error
        : FileError(job_.input, label + error.what(), error.kind);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const NonFiniteInput&) {
    throw;
  } catch (const OverMemoryLimit& error) {
    throw OverMemoryLimit(label + error.what());
  } catch (const Error& error) {
    throw Error(label + error.what());
  }
}

template <class Kind, class... Arguments>
Kind& Pipeline::add(Arguments&&... arguments) {
  return static_cast<Kind&>(
      *adaptors_.emplace_back(std::make_unique<Kind>(work, std::forward<Arguments>(arguments)...)));
}

Source& Pipeline::grey_of(Source& source, const Warn& warn) {
  const ImageInfo& image = source.info();
  const Range all{0, image.channels};
  if (image.channels == 1) return source;
  warn_of_mixed_channels(image, all, warn);
  return add<Grey>(source, grey_image(image, all), grey_channel(image, all));
}

void Pipeline::attach(Index number) {
  const ChainStep& wanted = options_.chain[number];
  const Operation::Traits traits = wanted.traits();
  const Warn warn = [this, label = options_.label(number)](const std::string& text) {
    work.warn(label + text);
  };
  if (traits.takes_grey) image_ = &grey_of(*image_, warn);
  const Extent given = image_->info().extent;
  if (const Operation* first = wanted.operation->first_filter()) {
    auto step = std::make_unique<Step>(
        Step{{image_->info(), wanted.per_plane, warn}, work, *image_, input_.file, number});
    first_filters_.push_back(attached(*first, std::move(step)));
  }
  const Subject subject{image_->info(), wanted.per_plane, warn};
  if (traits.product != Product::image)
    images_ = &add<Images>(*image_, wanted.per_plane, subject.image.frames);
  auto step = std::make_unique<Step>(
      Step{subject, work, images_ != nullptr ? *images_ : *image_, input_.file, number});

  const auto& sides = job_.side_inputs;
  if (const auto path = sides.find({number, Side::given_model}); path != sides.end()) {
    step->model = blaming(path->second, [&] { return read_bias_model(path->second); });
  }
  step->is_previewed = !job_.preview.empty();
  const auto path = sides.find({number, Side::mask});
  if (path != sides.end() && traits.product == Product::points) {
    step->is_inside = [this, mask = std::make_shared<Overlay>(
                                 path->second, Overlay::Kind::mask, job_.input, input_.file,
                                 options_.read.stack, warn)](Points points) {
      for (Point& point : points) point = input_.in_file(in_input(point));
      const std::vector<Index> values = mask->at(points);
      return std::vector<bool>(values.begin(), values.end());
    };
  }
  const auto on_grid = [&](Side::Kind kind) -> Source* {
    const auto side = sides.find({number, kind});
    if (side == sides.end() || traits.product == Product::points) return nullptr;
    const StepGrid grid{input_.file, VoxelMap::shift(input_.box.corner()).after(to_input_), subject,
                        given};
    Reader& mask = *masks_.emplace_back(open_mask(side->second, job_.input, grid, options_.read,
                                                  traits.product == Product::image, warn));
    return &grey_of(add<FileSource>(side->second, mask, mask.info()), [](const std::string&) {});
  };
  step->mask = on_grid(Side::mask);
  step->weights = on_grid(Side::weights);

  stages_[number] = attached(*wanted.operation, std::move(step));
}

Pipeline::Attached Pipeline::attached(const Operation& operation, std::unique_ptr<Step> step) {
  auto stage = operation.attach(*step);
  if (auto* filter = dynamic_cast<Filter*>(stage.get())) {
    filters_.push_back(filter);
    image_ = filter;
    to_input_ = to_input_.after(filter->to_input());
  }
  return {std::move(step), std::move(stage)};
}

Point Pipeline::in_input(Point point) const {
  const Box place = images_->place(Box::whole({}, point.frame));
  const auto [x, y, z] = to_input_({point.x, point.y, point.z + real(place.z.begin)});
  return {x, y, z, point.score, place.frame};
}

void Pipeline::prepare() {
  for (const auto& entry : stages_) as_step(entry.first, [&] { entry.second.stage->prepare(); });
}

Cost Pipeline::cost(const Demand& demand) {
  if (auto* search = last_stage<Search>()) return search->cost(demand);
  return stages_.empty() ? file.cost_of_taking(demand) : image_->cost(demand);
}

ResultKind Pipeline::kind() const {
  ResultKind kind = ResultKind::unchanged;
  for (const Filter* filter : filters_) kind = std::max(kind, filter->kind());
  return kind;
}

bool Pipeline::keeps_scale() const {
  return std::ranges::none_of(filters_, [](const Filter* filter) {
    return filter->kind() == ResultKind::rescaled || filter->kind() == ResultKind::zero_mean;
  });
}

ErrorBound Pipeline::bound(double peak) const {
  ErrorBound bound{peak};
  for (const Filter* filter : filters_) bound = filter->bound(bound);
  return bound;
}

}  // namespace gpuimg
