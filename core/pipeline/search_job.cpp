#include "core/pipeline/search_job.hpp"

#include "core/blame.hpp"
#include "core/inspect/match_points.hpp"
#include "core/pipeline/channels.hpp"
#include "core/pipeline/input_frame.hpp"
#include "core/pipeline/point_output.hpp"
#include "core/preview/projections.hpp"

namespace gpuimg {
namespace {

struct FoundPoints {
  Points points;
  double ms = 0;
  Index slabs = 0;
};

FoundPoints search_frames(JobContext& context, Backend& backend, Search& search,
                          const std::map<std::string, InputFrame::Receiver>& side_outputs,
                          const InputFrame::Seen& seen) {
  const Index count = InputFrame::count(context);
  FoundPoints found;
  for (Index number = 0; number < count; ++number) {
    InputFrame frame(context, backend, number, seen);
    const Points points = frame.run([&] { return search.run(frame); }, side_outputs);
    found.ms += frame.compute_ms();
    found.slabs = frame.slabs();
    const Slab place = frame.in_input({});
    for (Point point : points) {
      point.frame = place.frame;
      point.z += static_cast<double>(place.z.begin);
      found.points.push_back(point);
    }
    context.progress(static_cast<double>(number + 1) / static_cast<double>(count));
  }
  return found;
}

Agreement compare(const Points& a, const Points& b, bool must_be_exact) {
  Index same = 0;
  if (must_be_exact) {
    for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) same += a[i] == b[i] ? 1 : 0;
  } else {
    same = count_matches(a, b, {1, 1, 1});
  }
  const auto most = static_cast<double>(std::max(a.size(), b.size()));
  return {most == 0 ? 0 : 1 - static_cast<double>(same) / most, must_be_exact ? 0 : 0.01,
          "share of points that differ"};
}

}  // namespace

void run_search(JobContext& context, const Detector& detector) {
  const Job& job = context.job;
  const Subject subject = context.subject();
  const ImageInfo grey = grey_image(context.input(), context.channels);
  Backend& backend = *context.backends.main;
  const auto search = detector.plan(subject, backend);
  const Search::Traits traits = search->traits();

  PointOutput output(context, grey);
  std::map<std::string, InputFrame::Receiver> side_outputs;
  for (const auto& [name, path] : job.side_outputs) {
    side_outputs[name] = {&context.start_side_output(path, grey.frames)};
  }
  std::optional<Projections> projections;
  InputFrame::Seen seen;
  if (!job.preview.empty()) {
    seen = std::bind_front(&Projections::add, &projections.emplace(grey, traits.is_dark));
  }

  FoundPoints found = search_frames(context, backend, *search, side_outputs, seen);
  context.result.ms.compute = found.ms;
  context.result.results = search->results();
  context.result.results.emplace_back("points", std::ssize(found.points));
  context.result.results.emplace_back("slabs", found.slabs);
  if (Backend* other = context.backends.other) {
    const FoundPoints again =
        search_frames(context, *other, *detector.plan(subject, *other), {}, {});
    context.require_agreement(compare(found.points, again.points, traits.is_exact), found.ms,
                              again.ms);
  }
  if (projections) {
    blaming(job.preview, [&] {
      projections->draw(found.points, traits.radius).write(job.preview, context.files);
    });
  }
  output.write(std::move(found.points));
  context.finish();
}

}  // namespace gpuimg
