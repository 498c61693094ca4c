#include "core/pipeline/correction_job.hpp"

#include "core/blame.hpp"
#include "core/io/bias_model_file.hpp"
#include "core/pipeline/channels.hpp"
#include "core/pipeline/input_frame.hpp"
#include "core/pipeline/mask_input.hpp"
#include "core/pipeline/sparse_copy.hpp"
#include "core/preview/histograms.hpp"

namespace gpuimg {
namespace {

// What a preview or a check keeps of one volume.
struct Glimpse {
  Thumbnail thumbnail;
  SparseCopy copy;

  explicit Glimpse(Extent extent)
      : thumbnail({.extent = extent, .type = PixelType::f32}, {0, 1}), copy(extent) {}
  void operator()(const Slab& slab, const Pixels& grey) {
    thumbnail.add(slab, grey);
    copy.add(slab, grey);
  }
};

struct Watchers {
  InputFrame::Seen scan, mask;
  InputFrame::Receiver corrected, field;
};

struct Corrected {
  std::vector<BiasModel> models;  // One, or with --per-plane one for each plane.
  Facts results;
  double ms = 0;
  Index slabs = 0, clipped = 0;
};

Corrected correct_frames(JobContext& context, const Corrector& corrector, Backend& backend,
                         const Watchers& watchers) {
  const Subject subject = context.subject();
  const Index count = InputFrame::count(context), planes = count / context.input().frames;
  Corrected outcome;
  if (const auto path = context.job.side_inputs.find(given_model);
      path != context.job.side_inputs.end()) {
    outcome.models.assign(planes,
                          blaming(path->second, [&] { return read_bias_model(path->second); }));
  }
  const auto mask_reader = open_mask(context);
  if (mask_reader) require_same_grid(context, mask_reader->info());
  for (Index number = 0; number < count; ++number) {
    InputFrame scan(context, backend, number, number < planes ? watchers.scan : nullptr);
    std::optional<InputFrame> mask;
    if (mask_reader) mask.emplace(scan, *mask_reader, watchers.mask);
    std::map<std::string, InputFrame::Receiver> receivers{{corrected_scan, watchers.corrected}};
    if (number < planes) receivers.emplace(bias_field, watchers.field);
    const bool fits = number == std::ssize(outcome.models) && number < planes;
    Facts results;
    BiasModel model = scan.run(
        [&] {
          BiasModel own =
              fits ? corrector.fit(subject, backend, scan, mask ? &*mask : nullptr, results)
                   : outcome.models[number % planes];
          Corrector::apply(own, subject, backend, scan);
          return own;
        },
        receivers);
    if (fits) outcome.models.push_back(std::move(model));
    if (number == 0) outcome.results = results;
    outcome.ms += scan.compute_ms();
    outcome.slabs = std::max(outcome.slabs, scan.slabs());
    outcome.clipped += scan.clipped();
    context.progress(static_cast<double>(number + 1) / static_cast<double>(count));
  }
  return outcome;
}

// Both are the same scan over two fields, so this is how far those differ.
double largest_relative_difference(const std::vector<float>& a, const std::vector<float>& b) {
  double peak = 0, largest = 0;
  for (const float value : a)
    peak = std::isfinite(value) ? std::max<double>(peak, std::abs(value)) : peak;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (!std::isfinite(a[i]) && !std::isfinite(b[i]))) continue;
    const double difference = std::abs(a[i] - b[i]) / std::max<double>(std::abs(a[i]), peak / 100);
    largest = std::max(largest, std::isnan(difference) ? 1 : difference);
  }
  return largest;
}

// The histograms are of the mask, or with none of what is brighter than half of the mean.
Canvas draw(const Glimpse& scan, const Glimpse& mask, const Glimpse& field,
            const Glimpse& corrected) {
  const std::vector<float>&in = scan.copy.values(), &out = corrected.copy.values(),
        &inside = mask.copy.values();
  double mean = 0;
  for (const float value : in)
    mean += std::isfinite(value) ? value / static_cast<double>(in.size()) : 0;
  std::vector<float> before, after;
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (!std::isfinite(in[i]) || !(inside.empty() ? in[i] > mean / 2 : inside[i] > 0)) continue;
    before.push_back(in[i]);
    after.push_back(out[i]);
  }
  const DisplayRange range = scan.thumbnail.range();
  return side_by_side(
      {panel_of("input", scan.thumbnail, range), panel_of("result", corrected.thumbnail, range),
       panel_of("field", field.thumbnail), histogram_panel(std::move(before), after)});
}

}  // namespace

void run_correction(JobContext& context, const Corrector& corrector) {
  const Job& job = context.job;
  const ImageInfo grey = grey_image(context.input(), context.channels);
  JobOutput& output = context.start_output(grey, ResultKind::fractional);
  Watchers watchers{.corrected = {&output}};
  if (const auto path = job.side_outputs.find(bias_field); path != job.side_outputs.end()) {
    watchers.field.output = &context.start_side_output(path->second, 1);
  }
  std::optional<Glimpse> scan, mask, field, corrected;
  if (!job.preview.empty()) {
    watchers.scan = std::ref(scan.emplace(grey.extent));
    watchers.mask = std::ref(mask.emplace(grey.extent));
    watchers.field.seen = std::ref(field.emplace(grey.extent));
  }
  if (!job.preview.empty() || context.backends.other != nullptr)
    watchers.corrected.seen = std::ref(corrected.emplace(grey.extent));

  const Corrected outcome = correct_frames(context, corrector, *context.backends.main, watchers);
  context.result.ms.compute = outcome.ms;
  context.result.results = outcome.results;
  context.result.results.emplace_back("slabs", outcome.slabs);
  warn_of_clipping(outcome.clipped, grey.extent.voxels() * grey.frames, output.image().type,
                   ResultKind::fractional, context.warn);
  if (Backend* other = context.backends.other; other != nullptr && corrected) {
    Glimpse again(grey.extent);
    const double ms =
        correct_frames(context, corrector, *other, {.corrected = {.seen = std::ref(again)}}).ms;
    const double difference =
        largest_relative_difference(corrected->copy.values(), again.copy.values());
    context.require_agreement({difference, 0.005, "largest relative difference"}, outcome.ms, ms);
  }
  if (scan && mask && field && corrected) {
    blaming(job.preview,
            [&] { draw(*scan, *mask, *field, *corrected).write(job.preview, context.files); });
  }
  const auto model = job.side_outputs.find(saved_model);
  if (model != job.side_outputs.end()) {
    blaming(model->second, [&] {
      context.files.stage_text(model->second, bias_model_text(outcome.models.front()));
    });
  }
  context.finish();
  if (model != job.side_outputs.end()) context.result.outputs.push_back(model->second);
}

}  // namespace gpuimg
