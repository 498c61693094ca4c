#include "core/job/runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "core/base/stopwatch.hpp"
#include "core/compare/compare_features.hpp"
#include "core/compare/statistics.hpp"
#include "core/cpu/convert_pixels.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "core/io/box_io.hpp"
#include "core/io/features/feature_files.hpp"
#include "core/io/slices.hpp"
#include "core/job/channels.hpp"
#include "core/job/division.hpp"
#include "core/job/measure.hpp"
#include "core/job/output_type.hpp"
#include "core/job/overlay.hpp"
#include "core/job/point_output.hpp"
#include "core/job/previews.hpp"
#include "core/job/side_outputs.hpp"
#include "core/job/verifier.hpp"
#include "core/preview/feature_pictures.hpp"
#include "core/preview/point_pictures.hpp"

namespace gpuimg {
namespace {

// One go at a job, from the plan to the staged outputs.
class Attempt {
 public:
  Attempt(const Job& job, const JobOptions& options, Input& input, Backends backends,
          JobRunner& runner)
      : job_(job),
        options_(options),
        input_(input),
        backends_(backends),
        result_(runner.result),
        files_(*runner.staged),
        settings_(runner.settings),
        // --verify needs a warm run: a cold one's time is mostly the loading of kernels.
        repeat_(std::max(options.repeat, backends.other != nullptr ? 1 : 0)),
        main_(job, options, input, *backends.main, repeat_, runner.warn, std::ssize(options.chain)),
        work_(main_.work) {
    if (runner.need().back_end <= work_.budget.back_end) work_.jpeg = backends.main->jpeg();
    if (backends.other != nullptr) verifier_.emplace(job, options, *backends.other, repeat_);
    const bool is_list =
        main_.images() != nullptr && (job.output == standard_output ||
                                      is_table_format(job.output) || is_feature_format(job.output));
    if (!is_list && !job.output.empty()) make_sink();
    if (const auto path = job.side_inputs.find({last_step(), Side::labels});
        path != job.side_inputs.end())
      labels_.emplace(path->second, Overlay::Kind::labels, job.input, input.file,
                      options.read.stack, runner.warn);
  }

  FileSource& file() { return main_.file; }

  // Under --verify, both back ends' blocks are in memory at once.
  Plan plan() {
    if (verifier_) {
      const Budget& other = verifier_->pipeline().work.budget;
      work_.budget = {std::min(work_.budget.back_end, other.back_end),
                      std::min(work_.budget.host, other.host), true, true};
    }
    const bool is_image = main_.images() == nullptr;
    division_ = std::make_unique<Division>(job_, options_, input_, main_,
                                           is_image ? sink_->grain() : Extent{}, repeat_ > 0);
    const Cuts cuts = options_.only_converts()                       ? Cuts::small
                      : main_.last_stage<FeatureSearch>() != nullptr ? Cuts::none
                                                                     : Cuts::any;
    const Plan plan = division_->plan(
        [&](const Demand& demand) {
          if (!verifier_) return cost(main_, demand);
          return cost(main_, demand) + cost(verifier_->pipeline(), demand) +
                 Cost{.host = 3 * volume_bytes(demand.extent())};
        },
        cuts);
    sides_ = std::make_unique<SideOutputs>(job_, options_, main_);
    return plan;
  }

  bool has_share() const { return division_->has_share(); }
  Index disk_bytes(const Plan& plan) const {
    return std::max(plan.disk_bytes(), sides_->disk_bytes());
  }

  void run() {
    const Plan plan = this->plan();
    if (!division_->has_share()) return division_->describe(result_, false);
    checkpoints_ = division_->open(plan, settings_, files_);
    if (sink_) sink_->create_file(files_, checkpoints_ != nullptr ? checkpoints_->workshop() : "");
    options_.split ? try_other_files() : create_other_files();
    bool has_ended = true;
    if (auto* search = main_.last_stage<PointSearch>()) {
      has_ended = find_points(*search, plan);
    } else if (main_.images() != nullptr) {
      find_features(plan);
    } else {
      has_ended = make_image(plan);
    }
    division_->describe(result_, has_ended);
    result_.results.emplace_back("slabs", plan.blocks());
    result_.results.emplace_back("bytes_read", input_.bytes_read->load());
    if (const auto decoder = file().decoder(); !decoder.empty())
      result_.results.emplace_back("decoder", std::string(decoder));
    if (sink_ && !sink_->encoder().empty())
      result_.results.emplace_back("encoder", std::string(sink_->encoder()));

    const StageTimes& ms = work_.clock.ms();
    result_.ms = {result_.ms.read + ms.read, ms.upload, has_ended ? result_.ms.compute : ms.compute,
                  ms.download, ms.write};
    if (!has_ended) return;
    if (sink_) result_.outputs = sink_->files(files_);
    std::ranges::copy(sides_->files(files_), std::back_inserter(result_.outputs));
    if (!job_.preview.empty()) result_.outputs.push_back(job_.preview);
  }

  // Those of one image, in the pixels of the input file.
  Features features_of(Pipeline& pipeline, const Plan& plan, Index image) {
    Features features;
    pipeline.work.clock.compute(last_step(), [&] {
      features = pipeline.last_stage<FeatureSearch>()->run(plan.demand, image);
    });
    const VoxelMap map = to_file();
    if (map == VoxelMap{}) return features;
    for (Keypoint& keypoint : features.keypoints) {
      const Vector3 place = map({keypoint.x, keypoint.y, 0});
      keypoint.x = static_cast<float>(place[0]);
      keypoint.y = static_cast<float>(place[1]);
      keypoint.size *= static_cast<float>(std::sqrt(map.steps[0][0] * map.steps[1][1]));
    }
    return features;
  }

  Pipeline& prepared(const Plan& plan) {
    const auto prepare = [&](Pipeline& pipeline) {
      pipeline.prepare();
      pipeline.work.scratch.set_spare_memory(plan.spare_bytes);  // A fit makes plans of its own.
    };
    prepare(main_);
    if (verifier_) prepare(verifier_->pipeline());
    return main_;
  }

 private:
  Index last_step() const { return std::ssize(options_.chain) - 1; }
  VoxelMap to_file() const { return VoxelMap::shift(input_.box.corner()).after(main_.to_input()); }

  // Points are drawn on the cropped input's grid.
  ImageInfo grid_of_points() {
    const ImageInfo& input = file().info();
    return grey_image(input, {0, input.channels});
  }

  void make_sink() {
    const bool has_points = main_.images() != nullptr;
    ImageInfo image = has_points ? grid_of_points() : main_.image().info();
    image.type = options_.type ? *options_.type : blaming(job_.output, [&] {
      return default_output_type(
          job_.output, input_.file.type,
          std::max(main_.kind(), has_points ? ResultKind::rescaled : ResultKind::unchanged),
          work_.warn);
    });
    if (has_points || !main_.keeps_scale()) image.metadata.erase(metadata_key::imagej_ranges);
    sink_ = std::make_unique<ImageSink>(
        work_, image, ImageSink::Target{job_.output, job_.as_slices, options_.write});
  }

  Cost cost(Pipeline& pipeline, const Demand& demand) {
    const Cost made = pipeline.cost(demand);
    return &pipeline == &main_ && main_.images() == nullptr ? sink_->cost(demand, made) : made;
  }

  // Before any work, so that none is lost to a name that cannot be written. A shard only tries
  // them, until it is the one that ends the job.
  void create_other_files() {
    if (options_.split) {
      for (const std::filesystem::path file : job_.all_outputs())
        StagedFiles::sweep({file.parent_path()}, {job_.output});
    }
    if (!sink_ && main_.last_stage<PointSearch>() != nullptr && job_.output != standard_output)
      table_ = blaming(job_.output, [&] { return files_.stage(job_.output); });
    sides_->create_files(files_);
  }

  void try_other_files() {
    for (const std::string& path : job_.all_outputs()) {
      if (!is_store(path)) blaming(path, [&] { StagedFiles(job_.output).stage(path); });
    }
  }

  // Returns whether this run ends the job.
  bool make_blocks(const Plan& plan, const std::function<void(const std::vector<Box>&)>& make) {
    if (!division_->make(plan, make)) return false;
    if (options_.split) create_other_files();
    return true;
  }

  bool make_image(const Plan& plan) {
    const ImageInfo& image = sink_->image();
    Watch show_before, show_after;
    if (!job_.preview.empty()) {
      show_before = std::bind_front(&Thumbnail::add,
                                    &before_.emplace(input_.reader->info(), input_.channels));
      show_after =
          std::bind_front(&Thumbnail::add, &after_.emplace(image, Range{0, image.channels}));
    }
    if (division_->makes_all())
      std::tie(file().watch, sink_->watch) = std::tuple(show_before, show_after);
    if (checkpoints_ != nullptr)
      sink_->written = [this](const Box& box, std::string receipt) {
        checkpoints_->save(box, {std::move(receipt)});
      };

    prepared(plan);
    ImageSink::Inspect check;
    if (verifier_) {
      verifier_->pipeline().image().expect(plan.demand, plan.boxes(image.frames));
      check = std::bind_front(&Verifier::check, &*verifier_, std::ref(work_.backend));
    }
    Index clipped = 0, voxels = 0;
    const bool ends = make_blocks(plan, [&](const std::vector<Box>& boxes) {
      clipped += options_.only_converts() ? convert(plan, boxes)
                                          : sink_->pull(main_.image(), plan, boxes, check);
      for (const Box& box : boxes) voxels += box.extent().voxels();
    });
    warn_of_clipping(clipped, voxels * image.channels, image.type, main_.kind(), work_.warn);
    if (!ends) return false;
    sink_->finish();
    close_steps({}, verifier_ ? verifier_->agreement() : Agreement{});
    if (!before_ || !after_) return true;
    if (!division_->makes_all()) {
      replay(*input_.reader, Range{0, 1}.moved_by(before_->plane()), work_.backend.host_memory(),
             show_before);
      replay(*open_reader(checkpoints_->store(), {}, work_.warn),
             Range{0, 1}.moved_by(after_->plane()), work_.backend.host_memory(), show_after);
    }
    const bool is_correction = options_.chain.back().traits().shown == std::vector{Side::field};
    write_preview(is_correction ? draw_correction(main_.step(last_step()), main_.image(),
                                                  sides_->panels().front())
                                : before_and_after(*before_, sides_->panels(), *after_,
                                                   main_.kind() != ResultKind::zero_mean));
    return true;
  }

  // With no detour through float32, which does not hold every type's values.
  Index convert(const Plan& plan, const std::vector<Box>& boxes) {
    const ImageInfo& image = sink_->image();
    file().expect(plan.demand, boxes);
    sink_->start(plan.demand);
    Index clipped = 0;
    for (const Box& box : boxes) {
      PixelBuffer in = file().take(box);
      if (image.type == in.pixels.type && image.channels == in.pixels.channels &&
          (image.channels == 1 || in.pixels.layout == sink_->layout())) {
        sink_->put(box, std::move(in));
        continue;
      }
      PixelBuffer out = sink_->blank(box);
      work_.clock.compute_once(last_step(), [&] {
        for (Index c = 0; c < image.channels; ++c)
          clipped += convert_channel(in.pixels, input_.channels.begin + c, out.pixels, c);
      });
      sink_->put(box, std::move(out));
    }
    sink_->flush();
    return clipped;
  }

  // In the voxels of the cropped input.
  Points points_of(Pipeline& pipeline, const Plan& plan) {
    Images& images = *pipeline.images();
    const bool is_mapped = pipeline.to_input() != VoxelMap{} || options_.chain.back().per_plane;
    Points all;
    for (Range group; group.end < images.info().frames;) {
      group = images.group(plan.demand, group.end);
      Points points;
      pipeline.work.clock.compute(last_step(), [&] {
        pipeline.last_stage<PointSearch>()->run(plan.demand, group, points);
      });
      if (is_mapped)
        std::ranges::transform(points, points.begin(),
                               std::bind_front(&Pipeline::in_input, &pipeline));
      if (all.empty()) all.swap(points);
      all.insert(all.end(), points.begin(), points.end());
    }
    images.expect({}, {});
    return all;
  }

  void save_blocks(PointSearch& search, const Plan& plan, const std::vector<Box>& boxes) {
    for (auto first = boxes.begin(), end = first; first != boxes.end(); first = end) {
      while (end != boxes.end() && end->frame == first->frame) ++end;
      work_.clock.compute(last_step(), [&] { search.save_blocks(plan.demand, {first, end}); });
    }
    main_.images()->expect({}, {});
  }

  bool find_points(PointSearch& search, const Plan& plan) {
    const PointSearch::Traits traits = search.traits();
    const bool is_per_plane = options_.chain.back().per_plane;
    const Vector3 radius = VoxelMap{main_.to_input().steps}(traits.radius);
    Watch show_input;
    if (!job_.preview.empty()) {
      show_input = std::bind_front(
          &PointPicture::add,
          &picture_.emplace(grid_of_points(), grey_channel(input_.file, input_.channels), radius,
                            traits.is_dark, is_per_plane));
    }

    if (division_->makes_all()) file().watch = show_input;

    prepared(plan);
    work_.checkpoints = checkpoints_;
    if (checkpoints_ != nullptr &&
        !make_blocks(plan, [&](const auto& boxes) { save_blocks(search, plan, boxes); }))
      return false;
    if (!sink_) result_.outputs.push_back(job_.output);
    Points points = points_of(main_, plan);
    if (picture_ && !division_->makes_all())
      replay(*input_.reader, {0, input_.box.z.size()}, work_.backend.host_memory(), show_input);
    if (points.empty() && main_.step(last_step()).is_inside)
      work_.warn("no point lies inside the mask; check that it is above 0 on the tissue");
    // Filters differ between back ends by rounding, which may move a peak.
    const bool is_exact = traits.is_exact && main_.kind() == ResultKind::unchanged;
    close_steps({{"points", std::ssize(points)}},
                verifier_ ? agreement_of(points, points_of(verifier_->pipeline(), plan), is_exact)
                          : Agreement{});
    if (picture_) write_preview(picture_->draw(*input_.reader, points, search.dropped()));

    std::vector<PointColumn> columns;
    if (options_.measures && sink_)
      work_.warn("an image has no columns for --measure; give a .csv output");
    if (options_.measures && !sink_) {
      work_.clock.time_beside(&StageTimes::read, [&] {
        columns = measure_points(job_, options_, input_, work_, points, radius);
      });
    }
    if (sink_) {
      PointImage image(work_.backend, sink_->image(), points);
      warn_of_clipping(sink_->pull(image, sink_->plan_for(image)), std::ssize(points),
                       sink_->image().type, ResultKind::unchanged, work_.warn);
    }
    for (Point& point : points) point = input_.in_file(point);
    std::vector<Index> labels = labels_ ? labels_->at(points) : std::vector<Index>{};
    result_.counts = count_points(points, labels_ ? &labels : nullptr,
                                  Range{0, input_.box.frames}.moved_by(input_.box.frame));
    if (sink_) return true;
    if (labels_) columns.push_back({"label", std::move(labels)});
    writing(job_.output,
            [&] { write_point_table(points, columns, input_.file, options_.point_style, table_); });
    return true;
  }

  // Planes keep the file's numbers, unless a step has changed their count.
  std::string feature_file(Index image) {
    if (!options_.chain.back().per_plane) return job_.output;
    const Index depth = main_.image().info().extent.z, count = main_.images()->info().frames;
    if (depth != input_.box.z.size()) return slice_path(job_.output, image, count);
    const ImageInfo& file = input_.file;
    return slice_path(
        job_.output,
        (input_.box.frame + image / depth) * file.extent.z + input_.box.z.begin + image % depth,
        file.frames * file.extent.z);
  }

  void find_features(const Plan& plan) {
    if (!job_.preview.empty()) {
      const Extent extent = file().info().extent;
      before_.emplace(ImageInfo{.extent = {extent.x, extent.y}, .type = PixelType::f32},
                      Range{0, 1}, Look::picture, feature_picture_side);
      file().watch = [&view = *before_, channel = grey_channel(input_.file, input_.channels)](
                         const Box& box, const Pixels& pixels) {
        view.add_grey(box, pixels, channel);
      };
    }

    prepared(plan);
    Index total = 0;
    Agreement agreement{0, 0.01, "share of features that differ"};
    for (Index image = 0; image < main_.images()->info().frames; ++image) {
      Features features = features_of(main_, plan, image);
      total += std::ssize(features.keypoints);
      if (verifier_)
        agreement.difference = std::max(
            agreement.difference,
            1 - share_that_agree(features, features_of(verifier_->pipeline(), plan, image)));
      const std::string& path = result_.outputs.emplace_back(feature_file(image));
      writing(path, [&] { write_features(features, path, files_); });
      if (image > 0 || !before_) continue;
      for (Keypoint& keypoint : features.keypoints) {
        keypoint.x -= static_cast<float>(input_.box.x.begin);
        keypoint.y -= static_cast<float>(input_.box.y.begin);
      }
      write_preview(draw_features(*before_, features));
    }
    close_steps({{"features", total}}, agreement);
  }

  // Once the chain's own result is whole. What is computed later is not timed.
  void close_steps(const Facts& counts, const Agreement& agreement) {
    for (Index step = 0; step <= last_step(); ++step) {
      const Stage* stage = main_.stage(step);
      result_.steps.push_back(
          {work_.clock.ms_of_step(step), stage != nullptr ? stage->results() : Facts{}});
    }
    std::ranges::copy(counts, std::back_inserter(result_.steps.back().results));
    result_.results = result_.steps.back().results;
    result_.ms.compute = work_.clock.ms().compute;
    if (verifier_) {
      result_.verification = backends_.verification(agreement, result_.ms.compute,
                                                    verifier_->pipeline().work.clock.ms().compute);
      verifier_.reset();
    }
    if (!agreement.agrees()) {
      throw Error(
          fmt::format("the back ends differ by {:.3g} ({}), more than the {:.3g} allowed; use "
                      "--backend cpu and report this",
                      agreement.difference, agreement.measure, agreement.tolerance));
    }
    work_.clock.stop_repeating();
    file().progress = nullptr;
    sides_->make(files_);
  }

  void writing(const std::string& path, const std::function<void()>& work) {
    work_.clock.time_beside(&StageTimes::write, [&] { blaming(path, work); });
  }

  void write_preview(Canvas picture) {
    blaming(job_.preview, [&] { picture.write(job_.preview, files_); });
  }

  const Job& job_;
  const JobOptions& options_;
  Input& input_;
  Backends backends_;
  JobResult& result_;
  StagedFiles& files_;
  const std::function<std::string()>& settings_;
  int repeat_;
  // Other threads fill these, so they must outlive the pipeline and the sink.
  std::optional<Thumbnail> before_, after_;
  std::optional<PointPicture> picture_;
  Pipeline main_;
  Workspace& work_;
  std::optional<Verifier> verifier_;
  std::unique_ptr<Division> division_;
  std::unique_ptr<ImageSink> sink_;  // Null where the result is a list.
  std::unique_ptr<SideOutputs> sides_;
  std::optional<Overlay> labels_;
  Checkpoints* checkpoints_ = nullptr;
  std::filesystem::path table_;  // Where it is staged; empty for stdout.
};

}  // namespace

JobRunner::JobRunner(const Job& job, const JobOptions& options)
    : result{job.input},
      warn([this](const std::string& warning) {
        const std::scoped_lock lock(warnings_mutex_);
        if (std::ranges::count(result.warnings, warning) == 0) result.warnings.push_back(warning);
      }),
      staged(std::make_shared<StagedFiles>(job.output)),
      job_(job),
      options_(options) {}

void JobRunner::open() {
  if (input_) return;
  result.ms.read = elapsed_ms([&] { input_ = std::make_unique<Input>(job_, options_, warn); });
  result.shape = input_->reader->info().extent;
  if (!options_.channel.empty())
    result.channel = describe_channel(input_->file, input_->channels.begin);
}

MemoryNeed JobRunner::need() const {
  constexpr Index tables_and_tiles = Index{8} << 20;
  const ImageInfo& image = input_->reader->info();
  const Index frames =
      std::clamp<Index>(voxels_in_a_group / image.extent.voxels(), 1, image.frames);
  const Index voxels = frames * image.extent.voxels(),
              stored = (frames < image.frames ? 4 : 2) * voxels * image.voxel_bytes();
  Index work = 0;
  for (const ChainStep& step : options_.chain) work = std::max(work, step.traits().bytes_per_voxel);
  return {stored, stored + voxels * work + tables_and_tiles};
}

void JobRunner::read_ahead() {
  constexpr Index most_bytes = Index{512} << 20;
  Reader& reader = *input_->reader;
  const Extent extent = reader.info().extent;
  const bool is_grouped = reader.info().frames > 1 && 2 * extent.voxels() <= voxels_in_a_group;
  if (is_grouped || options_.only_converts() || extent.voxels() > most_uncut_voxels ||
      extent.voxels() * reader.info().voxel_bytes() > most_bytes || reader.coded_jpeg() != nullptr)
    return;
  result.ms.read +=
      elapsed_ms([&] { first_frame_ = read_box(reader, Box::whole(extent), ahead_memory_); });
}

void JobRunner::run(Backends backends, const std::function<void(double)>& progress) {
  std::unique_ptr<Backend> cpu;
  if (options_.only_converts() && !backends.main->computes_in_host_memory()) {
    cpu = make_cpu_backend({.host_bytes = backends.main->host_memory().limit()});
    backends = {cpu.get()};
  }
  try {
    Attempt attempt(job_, options_, *input_, backends, *this);
    attempt.file().first_frame = std::exchange(first_frame_, std::nullopt);
    // A step that makes several passes would send the bar back.
    attempt.file().progress = [&progress, most = 0.0](double share) mutable {
      progress(most = std::max(most, share));
    };
    attempt.run();
  } catch (const NonFiniteInput& error) {
    const Index count = measure(*input_->reader, backends.main->host_memory().limit()).non_finite;
    throw Error(
        options_.label(error.step) +
        (count == 0 ? error.what()
                    : fmt::format("{} of its values {} NaN or infinite; replace them with --fill V",
                                  count, count == 1 ? "is" : "are")));
  }
}

void JobRunner::dry_run(Backend& backend) {
  Attempt attempt(job_, options_, *input_, {&backend}, *this);
  const Plan plan = attempt.plan();
  const Index blocks = attempt.has_share() ? plan.blocks() : 0, disk = attempt.disk_bytes(plan);
  const bool is_per_plane =
      options_.chain.back().per_plane && options_.chain.back().traits().product != Product::image;
  result.plan = fmt::format("{} block{} of {}{}, and {} scratch", blocks, blocks == 1 ? "" : "s",
                            to_string(plan.demand.block),
                            is_per_plane             ? " for each plane"
                            : input_->box.frames > 1 ? " for each frame"
                                                     : "",
                            disk == 0 ? "no" : size_text(disk) + " of");
  result.results = {
      {"slabs", blocks}, {"block", to_string(plan.demand.block)}, {"scratch_bytes", disk}};
}

double estimate_cpu_ms(const Job& job, const JobOptions& options, Backend& cpu) {
  try {
    const Warn quiet = [](const std::string&) {};
    Input input(job, options, quiet);
    Pipeline pipeline(job, options, input, cpu, 0, quiet, std::ssize(options.chain));
    const ImageInfo& image = pipeline.result_info();
    return pipeline.cost({image.extent}).compute_ms *
           real(image.frames * image.channels * (options.repeat + 1));
  } catch (const std::exception&) {
    return 0;
  }
}

Features JobRunner::features(Backend& backend) {
  Attempt attempt(job_, options_, *input_, {&backend}, *this);
  const Plan plan = attempt.plan();
  return attempt.features_of(attempt.prepared(plan), plan, 0);
}

}  // namespace gpuimg
