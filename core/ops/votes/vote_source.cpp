#include "core/ops/votes/vote_source.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>
#include <span>
#include <utility>

#include "core/base/parallel.hpp"
#include "core/base/statistics.hpp"

namespace gpuimg {
namespace {

constexpr Voter no_voter = ~Voter{0};  // Heavier than any.
constexpr Index noise_samples = 1 << 13;

Vector3 times(Vector3 a, Vector3 b) { return {a[0] * b[0], a[1] * b[1], a[2] * b[2]}; }
Vector3 inverse(Vector3 v) { return {1 / v[0], 1 / v[1], 1 / v[2]}; }

// For one node and one round on one core.
double voting_ms(const VoteShape& shape) {
  double ms = shape.edges_only ? 2e-7 : 1e-6;
  for (const double reach : shape.reach) ms *= 1.5 * reach + 1;
  return ms;
}

// Spread evenly over the axes that have a radius.
MeasureShapes rays_for(const CellPlan& plan) {
  std::vector<int> axes;
  for (int axis = 0; axis < 3; ++axis) {
    if (plan.radius[axis] > 0) axes.push_back(axis);
  }
  const int count = axes.size() == 3 ? 32 : axes.size() == 2 ? 16 : 2;
  MeasureShapes shapes{.whole = plan.whole,
                       .step = plan.step,
                       .sign = plan.is_dark ? -1.0F : 1.0F,
                       .ray_count = count};
  for (int i = 0; i < count; i += 2) {
    const double height = axes.size() == 3 ? 1 - (i + 1.0) / count : 0,
                 across = std::sqrt(1 - height * height);
    const double angle = std::numbers::pi * i / (axes.size() == 3 ? std::numbers::phi : count);
    const Vector3 direction{across * std::cos(angle), across * std::sin(angle), height};
    for (std::size_t j = 0; j < axes.size(); ++j) {
      shapes.rays[i][axes[j]] = static_cast<float>(direction[j] * plan.shape.radius[axes[j]]);
      shapes.rays[i + 1][axes[j]] = -shapes.rays[i][axes[j]];
    }
  }
  return shapes;
}

}  // namespace

VoteSource::VoteSource(const Step& step, const CellPlan& plan, const VoteModel& model, Index round,
                       std::vector<Voter>& heaviest)
    : Source(step.input.info()),
      step_(step),
      backend_(step.work.backend),
      plan_(plan),
      model_(model),
      round_(round),
      heaviest_(heaviest),
      grid_(Resampler::grid_for(plan.whole, plan.step)),
      voting_(backend_, plan.shape, model.cones),
      reduce_(backend_, plan.whole, grid_, plan.step, times(plan.shape.sigma, plan.step)),
      enlarge_(backend_, grid_, plan.whole, inverse(plan.step), plan.shape.smoothing),
      rays_(rays_for(plan)) {
  for (int axis = 0; axis < 3 && plan.checks_shape; ++axis)
    ray_halo_[axis] = static_cast<Index>(MeasureShapes::ray_length * plan.shape.radius[axis]) + 3;
  // They lie in rows on which the grid has nodes.
  const Extent stretches{std::max<Index>(plan.whole.x / MeasureNoise::stretch, 1), grid_.y,
                         grid_.z};
  for (Index i = 0, stride = sample_stride(stretches, noise_samples); i < stretches.voxels();
       i += stride) {
    const Offset p = voxel_at(i, stretches);
    noise_stretches_.push_back({p.x * MeasureNoise::stretch, reduce_.nearest_source(1, p.y),
                                reduce_.nearest_source(2, p.z)});
  }
}

template <class T>
T VoteSource::widened(T nodes, Index reaches) const {
  const Offset reach = model_.cones.reach;
  return with_halo(nodes, {reaches * reach.x, reaches * reach.y, reaches * reach.z}, grid_);
}

// What is blurred round the voters: enough for their slopes, and for the block's rays.
Offset VoteSource::blur_halo(bool spills) const {
  Offset halo = Voting::slope_halo;
  for (int axis = 0; axis < 3 && !spills; ++axis)
    halo[axis] =
        std::max(halo[axis], ray_halo_[axis] - reaches_before(0) * model_.cones.reach[axis]);
  return halo;
}

// It reaches further along x, so that each stretch of the noise's sample lies in some block.
Box VoteSource::source_of(const Box& chosen) const {
  Box source = reduce_.source_of(with_halo(chosen, blur_halo(demand_.spills), grid_));
  source.x.end = std::min(source.x.end + MeasureNoise::stretch, plan_.whole.x);
  return source;
}

Demand VoteSource::demand_on_input(const Demand& demand) const {
  const Extent chosen =
      widened(enlarge_.source_extent(demand.block), demand.spills ? 0 : reaches_before(0));
  Extent source = reduce_.source_extent(with_halo(chosen, blur_halo(demand.spills), grid_));
  source.x = std::min(source.x + MeasureNoise::stretch, plan_.whole.x);
  return demand.of(
      source, demand.block == plan_.whole && !demand.spills ? Order::tiled : Order::overlapping);
}

Cost VoteSource::cost(const Demand& demand) const {
  const Workspace& work = step_.work;
  const Extent shown = demand.block, voted = enlarge_.source_extent(shown);
  const auto voters_before = [&](Index round) {
    return widened(voted, !demand.spills ? reaches_before(round) : round < round_ ? 2 : 1);
  };
  const Extent held =
      with_halo(demand.spills ? voted : voters_before(0), blur_halo(demand.spills), grid_);
  const Index voters = Grid<Voter>::bytes(voters_before(0));
  const Index votes = votes_bytes(widened(voted, demand.spills ? 1 : reaches_before(0) - 1));
  const Demand wanted = demand_on_input(demand);

  double ms = 1e-5 * real(wanted.block.voxels());
  for (Index round = 0; round <= round_; ++round)
    ms += voting_ms(plan_.shape) * real(voters_before(round).voxels());
  Cost cost = step_.input.cost(wanted).then(0, demand.frames * reduce_.work_bytes(held),
                                            work.compute_ms(ms * real(demand.frames)));
  const Index kept = plan_.checks_shape ? volume_bytes(with_halo(voted, ray_halo_, grid_)) : 0;
  const Index stages = std::max(
      3 * volume_bytes(held),
      kept + std::max({(demand.spills ? 2 : 1) * voters + votes, votes + volume_bytes(voted),
                       volume_bytes(voted) +
                           std::max(enlarge_.work_bytes(shown), demand.spills ? 2 * kept : 0)}));
  cost.peak =
      std::max(cost.peak, demand.frames * stages) + demand.extent().voxels();  // With the marks.
  cost.result = volume_bytes(demand.extent()) + demand.frames * kept;
  if (!demand.spills) return cost;
  const Index trips = 3 * round_ + (plan_.checks_shape ? 4 : 2);
  return cost +
         Cost{.host = work.is_host ? 0 : 2 * voters,
              .parked = (plan_.checks_shape ? 3 : 2) * Grid<Voter>::bytes(grid_),
              .overhead_ms = real(trips) * (work.copy_ms(2 * voters) +
                                            work.runs_ms(count_runs(voters_before(0), grid_))),
              .needs_frame = true};
}

void VoteSource::expect(const Demand& demand, std::vector<Box> boxes) {
  demand_ = demand;
  frames_ = {};
  parked_.clear();
  parked_blur_.reset();
  blurred_ = {};
  if (demand.spills && !boxes.empty()) {
    expected_ = std::move(boxes);
    return;
  }
  for (Box& box : boxes) box = source_of(widened(enlarge_.source_of(box), reaches_before(0)));
  step_.input.expect(demand_on_input(demand), std::move(boxes));
}

Volume VoteSource::read(const Box& box, Index /*channel*/) {
  blurred_ = {};
  if (const Range frames{box.frame, box.frame + box.frames}; frames != frames_)
    start_frames(frames);
  const Box voted = enlarge_.source_of(box);
  const Index first = demand_.spills ? round_ : 0;
  const Box chosen = widened(voted, reaches_before(first));
  if (demand_.spills && has_non_finite_) mark_non_finite(step_.input.read(box, 0).view);
  Grid<Voter> memory = demand_.spills ? load_voters(chosen, round_) : choose_voters(chosen, &box);

  const Nodes<Voter> voters{memory.view, chosen};
  Buffer room =
      backend_.memory().allocate(votes_bytes(widened(voted, reaches_before(first) - 1).extent()));
  Nodes<Votes> votes;
  for (Index round = first; round <= round_; ++round) {
    const Nodes<Voter> nearby = voters.crop(widened(voted, reaches_before(round)));
    if (round > first) voting_.aim(round - 1, nearby, votes);
    votes = voting_.cast(round, nearby, widened(voted, reaches_before(round) - 1), room);
  }
  memory = {};
  Volume scores = voting_.scores(votes.view, 1 / model_.ball_votes);
  room.reset();
  scores = enlarge_.run(scores.view, voted, box, &voting_.start_census()->saw_non_finite);
  if (marks_) clear_marked(scores.view);
  if (demand_.spills && plan_.checks_shape) load_blurred(with_halo(voted, ray_halo_, grid_));
  return scores;
}

void VoteSource::start_frames(Range frames) {
  frames_ = frames;
  noise_.assign(noise_stretches_.size() * frames.size(), 0);
  known_heaviest_ = frames.size() == 1 ? heaviest_.at(frames.begin) : 0;
  lightest_ = lightest_on_finer_scale_ = no_voter;
  has_non_finite_ = false;
  if (demand_.spills) vote_round_by_round();
}

void VoteSource::vote_round_by_round() {
  const std::vector<Box> boxes = cut(grid_, enlarge_.source_extent(demand_.block), frames_.begin);
  std::vector<Box> sources(boxes.size());
  std::ranges::transform(boxes, sources.begin(), [&](const Box& own) { return source_of(own); });
  step_.input.expect(demand_on_input(demand_), std::move(sources));
  while (parked_.size() < 2)
    parked_.emplace_back(step_.work.scratch, ImageInfo{.extent = grid_, .type = PixelType::u32});
  if (plan_.checks_shape && !parked_blur_)
    parked_blur_.emplace(step_.work.scratch, ImageInfo{.extent = grid_, .type = PixelType::f32});
  const auto park = [&](const Grid<Voter>& voters, const Box& own, Index round) {
    step_.work.clock.time(&StageTimes::download,
                          [&] { parked_[round % 2].save(backend_, own, voters.view.data); });
  };
  for (const Box& own : boxes) park(choose_voters(own, nullptr), own, 0);
  lightest_on_finer_scale_ = no_voter;  // No vote has been cast yet.

  std::vector<Box> shown;
  std::ranges::copy_if(expected_, std::back_inserter(shown), [&](const Box& box) {
    return has_non_finite_ && box.frame == frames_.begin;
  });
  step_.input.expect(demand_on_input(demand_), std::move(shown));

  for (Index round = 0; round < round_; ++round) {
    for (const Box& own : boxes) {
      const Grid<Voter> nearby = load_voters(widened(own, 2), round),
                        turning = load_voters(own, round);
      const Buffer room = backend_.memory().allocate(votes_bytes(widened(own, 1).extent()));
      voting_.aim(round, {turning.view, own},
                  voting_.cast(round, {nearby.view, widened(own, 2)}, widened(own, 1), room));
      park(turning, own, round + 1);
    }
  }
}

Grid<Voter> VoteSource::load_voters(const Box& box, Index round) {
  Grid<Voter> voters(backend_.memory(), box.extent());
  step_.work.clock.time(&StageTimes::upload,
                        [&] { parked_[round % 2].load(backend_, box, voters.view.data); });
  return voters;
}

// While the input is at hand, it also marks what is not finite in `shown`, unless that is null.
Grid<Voter> VoteSource::choose_voters(const Box& chosen, const Box* shown) {
  const Box held = with_halo(chosen, blur_halo(demand_.spills), grid_), source = source_of(chosen);
  Volume in = step_.input.read(source, 0);
  measure_noise(in.view, source);
  Volume blurred = reduce_.run(in.view, source, held, &voting_.start_census()->saw_non_finite);
  if (voting_.census().saw_non_finite != 0) {
    has_non_finite_ = true;
    if (shown != nullptr) mark_non_finite(in.view.crop(shown->within(source)));
  }
  in = {};

  Grid<Voter> voters(backend_.memory(), chosen.extent());
  voting_.choose_voters({blurred.view, held}, plan_.is_dark, {voters.view, chosen});
  if (plan_.checks_shape) keep_blurred(std::move(blurred), held, chosen, shown);
  const Census census = voting_.census();
  if (exponent_of(census.heaviest) > exponent_of(known_heaviest_))
    lightest_on_finer_scale_ = lightest_;
  known_heaviest_ = std::max(known_heaviest_, census.heaviest);
  lightest_ = std::min(lightest_, ~census.lightest_inverted);
  if (chosen.frames == 1) heaviest_[chosen.frame] = known_heaviest_;
  voting_.scale_to(known_heaviest_, lightest_);
  return voters;
}

void VoteSource::keep_blurred(Volume blurred, const Box& held, const Box& chosen,
                              const Box* shown) {
  if (shown != nullptr) {
    rays_.held = with_halo(enlarge_.source_of(*shown), ray_halo_, grid_);
    blurred_ = rays_.held == held ? std::move(blurred)
                                  : backend_.copy_of(blurred.view.crop(rays_.held.within(held)));
    return;
  }
  blurred = backend_.copy_of(blurred.view.crop(chosen.within(held)));
  const PixelBuffer dense(backend_.memory(), PixelType::f32, ChannelLayout::planar, chosen.extent(),
                          1);
  backend_.pack(blurred.view, dense.pixels, 0);
  step_.work.clock.time(&StageTimes::download,
                        [&] { parked_blur_.value().save(backend_, chosen, dense.pixels.data); });
}

void VoteSource::load_blurred(const Box& box) {
  const PixelBuffer dense(backend_.memory(), PixelType::f32, ChannelLayout::planar, box.extent(),
                          1);
  step_.work.clock.time(&StageTimes::upload,
                        [&] { parked_blur_.value().load(backend_, box, dense.pixels.data); });
  blurred_ = backend_.make_volume(box.extent());
  backend_.unpack(dense.pixels, 0, blurred_.view);
  rays_.held = box;
}

std::vector<CellShape> VoteSource::shapes_at(const std::vector<Index>& voxels) {
  if (voxels.empty()) return {};
  const Buffer stored = backend_.to_back_end(voxels);
  const Grid<CellShape> out(backend_.memory(), {std::ssize(voxels)});
  rays_.blurred = blurred_.view;
  rays_.voxels = as<Index>(stored);
  rays_.out = out.view.data;
  rays_.count = std::ssize(voxels);
  backend_.votes().apply(rays_);
  return backend_.to_host(rays_.out, rays_.count);
}

// Frames in one box share a scale, which may be coarser than their own.
bool VoteSource::is_exact() const {
  return voting_.is_exact(frames_.size() > 1 ? lightest_ : lightest_on_finer_scale_);
}

double VoteSource::guess_noise(Index frame) {
  const Demand demand{.block = {std::min(MeasureNoise::stretch, plan_.whole.x)},
                      .order = Order::overlapping};
  if (step_.input.cost(demand).parked > 0) return 0;
  const Index all = std::ssize(noise_stretches_),
              count = std::min(std::clamp<Index>(plan_.whole.voxels() >> 28, 16, 128), all);
  std::vector<Box> boxes;
  for (Index i = 0; i < count; ++i)
    boxes.push_back(Box::whole(demand.block, frame)
                        .moved_by(noise_stretches_[(2 * i + 1) * all / (2 * count)]));
  start_loading(frame);
  step_.input.expect(demand, boxes);
  for (const Box& box : boxes) measure_noise(step_.input.read(box, 0).view, box);
  std::erase_if(noise_, [](float deviation) { return !(deviation > 0); });
  std::ranges::sort(noise_);
  return noise_.empty() ? 0 : noise_[noise_.size() / 4];
}

void VoteSource::save_census(BlockRecord& record) const {
  record.put(std::vector{Scale{known_heaviest_, lightest_}});
  record.put(noise_);
}

void VoteSource::start_loading(Index frame) {
  demand_ = {};
  start_frames({frame, frame + 1});
}

VoteSource::Scale VoteSource::load_census(BlockRecord& record) {
  std::vector<Scale> scale;
  std::vector<float> noise;
  record.append_to(scale);
  record.append_to(noise);
  noise.resize(noise_.size());
  std::ranges::transform(noise_, noise, noise_.begin(),
                         [](float a, float b) { return std::fmax(a, b); });
  heaviest_[frames_.begin] = known_heaviest_ = std::max(known_heaviest_, scale.at(0).heaviest);
  voting_.scale_to(known_heaviest_, no_voter);
  return scale.front();
}

bool VoteSource::was_exact(Scale block) const {
  return exponent_of(block.heaviest) == exponent_of(known_heaviest_) ||
         voting_.is_exact(block.lightest);
}

void VoteSource::measure_noise(View<const float> in, const Box& held) {
  std::vector<Offset> starts;
  std::vector<Index> numbers;
  for (Index number = 0; number < std::ssize(noise_stretches_); ++number) {
    const Offset start = noise_stretches_[number];
    if (!held.holds(start) || std::min(start.x + MeasureNoise::stretch, plan_.whole.x) > held.x.end)
      continue;
    starts.push_back({start.x - held.x.begin, start.y - held.y.begin, start.z - held.z.begin});
    numbers.push_back(number);
  }
  if (starts.empty()) return;
  const Index count = std::ssize(starts);
  const Buffer stored = backend_.to_back_end(starts);
  const Grid<float> out(backend_.memory(), {count, held.frames});
  backend_.votes().apply(MeasureNoise{in, as<Offset>(stored), count, held.frames, out.view.data});
  if (starts.size() == noise_stretches_.size())
    return backend_.download(out.view.data, noise_.data(), Grid<float>::bytes(out.view.extent));
  for (auto number = numbers.begin();
       const float deviation : backend_.to_host(out.view.data, count))
    noise_[*number++] = deviation;
}

std::vector<double> VoteSource::noise() const {
  const Index count = std::ssize(noise_stretches_);
  std::vector<double> medians(frames_.size());
  parallel_ranges(frames_.size(), 16 * count, [&](Range frames) {
    for (Index frame = frames.begin; frame < frames.end; ++frame) {
      std::vector<double> deviations;  // Flat stretches say nothing of it.
      std::ranges::copy_if(std::span(noise_).subspan(frame * count, count),
                           std::back_inserter(deviations),
                           [](float deviation) { return deviation > 0; });
      if (!deviations.empty()) medians[frame] = median(std::move(deviations));
    }
  });
  return medians;
}

// Marks are bytes, and are made a plane at a time, so that the rare block with any needs little.
void VoteSource::mark_non_finite(View<const float> values) {
  marks_.emplace(backend_.memory(), PixelType::u8, ChannelLayout::planar, values.extent, 1);
  const Volume plane = backend_.make_volume({values.extent.x, values.extent.y});
  for (Index z = 0; z < values.extent.z; ++z) {
    backend_.combine(Combine::mark_non_finite, values.planes({z, z + 1}), plane.view);
    backend_.pack(plane.view, marks_->pixels.planes({z, z + 1}), 0);
  }
}

void VoteSource::clear_marked(View<float> scores) {
  const PixelBuffer marks = std::exchange(marks_, std::nullopt).value();
  const Volume plane = backend_.make_volume({scores.extent.x, scores.extent.y});
  for (Index z = 0; z < scores.extent.z; ++z) {
    backend_.unpack(marks.pixels.planes({z, z + 1}), 0, plane.view);
    backend_.combine(Combine::clear_where_marked, plane.view, scores.planes({z, z + 1}));
  }
}

}  // namespace gpuimg
