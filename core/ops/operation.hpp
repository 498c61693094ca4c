#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/flow/planner.hpp"
#include "core/image/bias_model.hpp"
#include "core/image/features.hpp"
#include "core/image/points.hpp"

namespace gpuimg {

// Named values for the report.
using Fact = std::variant<bool, Index, double, std::string, std::vector<double>>;
using Facts = std::vector<std::pair<std::string, Fact>>;

// Whether objects are brighter or darker than what is round them.
enum class Polarity { bright, dark };
inline constexpr std::array<std::string_view, 2> polarity_names{"bright", "dark"};

// What a chain ends in.
enum class Product { image, points, features };

// A file that a step reads or writes for each input, beside the chain's own.
struct Side {
  enum Kind {
    given_model,
    mask,
    field,
    saved_model,
    gains,
    spectrum,
    votes,
    votes_of_round,
    labels,
    weights
  };

  Index step = 0;
  Kind kind = mask;
  Index round = 0;

  std::string name() const;  // For messages, and for --resume.
  auto operator<=>(const Side&) const = default;
};

// What an operation is asked to work on.
struct Subject {
  ImageInfo image;
  bool per_plane = false;  // Each z plane is a 2-D image of its own.
  Warn warn = [](const std::string&) {};

  Extent frame_extent() const {
    return {image.extent.x, image.extent.y, per_plane ? 1 : image.extent.z};
  }
  int dimensions() const { return image.extent.z > 1 && !per_plane ? 3 : 2; }
};

// An operation's place in the chain of one input. It outlives the stage that is attached there.
struct Step : Subject {
  Workspace& work;
  // For a search it is the Images of `image`.
  Source& input;
  const ImageInfo& file;  // At the chain's start.
  Index number = 0;
  Source* mask = nullptr;     // One grey frame on the grid of `image`, or one plane for all.
  Source* weights = nullptr;  // Likewise.
  std::optional<BiasModel> model;
  // For a point search with a mask: which of these points count. Their frames are its Images.
  std::function<std::vector<bool>(const Points&)> is_inside;
  bool is_previewed = false;

  void compute(const Clock::Work& computing) const { work.clock.compute(number, computing); }
};

// One operation on one input on one back end. Making it is quick, and reads no pixel.
class Stage {
 public:
  virtual ~Stage() = default;

  // Comes once before the first pull, after that of the stages upstream.
  virtual void prepare() {}
  virtual Facts results() const { return {}; }

  // To be pulled after the chain's own result. A search's has its Images as frames. `white` is the
  // largest value of an integer output, and 0 for floats.
  virtual std::unique_ptr<Source> side_image(const Side& /*side*/, float /*white*/) { return {}; }
  virtual const BiasModel* model() const { return nullptr; }
};

// What a result's values are like, which settles the output's type. A chain's is the last in this
// list that any of its steps has.
enum class ResultKind {
  unchanged,   // The input's own values.
  filtered,    // In the input's range.
  rescaled,    // In another range.
  fractional,  // In the input's range, but too fine for its steps.
  zero_mean,   // Signed and small.
};

// How large values may be, and how far two back ends may differ in them.
struct ErrorBound {
  double peak = 0, error = 0;
  double relative = 0;  // Where it is not 0, the error is also within this share of each value.

  // After a linear filter that may fill in values, and makes none more than `gain` times larger.
  ErrorBound filtered(double gain, double fill = 0) const {
    const double largest = std::max(peak, std::abs(fill));
    return {largest * gain, (error + 2e-5 * largest) * gain};
  }
};

// A stage that makes an image of each channel.
class Filter : public Source, public Stage {
 public:
  explicit Filter(const Step& step)
      : Source(step.image), step_(step), backend_(step.work.backend), input_(&step.input) {}

  virtual ResultKind kind() const = 0;
  virtual VoxelMap to_input() const { return {}; }
  virtual ErrorBound bound(const ErrorBound& input) const = 0;

 protected:
  const Step& step_;
  Backend& backend_;
  Source* input_;
};

// A stage that ends a chain with a list for each of its Images.
class Search : public Stage {
 public:
  virtual Cost cost(const Demand& demand) const = 0;
};

class FeatureSearch : public Search {
 public:
  // Best first. The picture is never cut. It may be repeated.
  virtual Features run(const Demand& demand, Index image) = 0;
};

class PointSearch : public Search {
 public:
  // Replaces `points` with those of one Images::group(): image after image, and best first. A
  // point's frame is its image. It may be repeated.
  virtual void run(const Demand& demand, Range images, Points& points) = 0;
  // Where the workspace has checkpoints, this searches boxes of one image and saves them there, and
  // run() then takes all from there.
  virtual void save_blocks(const Demand& demand, const std::vector<Box>& boxes) = 0;

  struct Traits {
    Vector3 radius{};  // Of what is looked for, in voxels.
    bool is_dark = false;
    bool is_exact = false;  // Back ends give the same points, not just nearly all of them.
  };
  virtual Traits traits() const = 0;

  // Of the first image, where the step is previewed.
  const DroppedPeaks& dropped() const { return dropped_; }

 protected:
  DroppedPeaks dropped_;
};

// Checked options, shared by all inputs of a run. It knows no file and no command line.
class Operation {
 public:
  struct Traits {
    Product product = Product::image;
    bool takes_grey = false;        // One channel or the luma, as every search does.
    std::vector<Side::Kind> shown;  // In a preview.
    // Roughly, in the back end and beside the stored pixels. It settles how many files run at once.
    Index bytes_per_voxel = 24;
    bool fits_to_frame = false;  // Before its first block.
  };

  virtual ~Operation() = default;

  // All that the result depends on: --resume trusts an output that was made with the same.
  virtual Facts parameters() const = 0;
  virtual Traits traits() const { return {}; }
  // A filter that is part of this step, and comes before the rest of it.
  virtual const Operation* first_filter() const { return nullptr; }
  // A Filter, PointSearch or FeatureSearch, as the product is. Throws Error for an input that the
  // operation cannot take.
  virtual std::unique_ptr<Stage> attach(const Step& step) const = 0;
};

// The part of the input in hand, and the part of the output to make from it.
struct Placement {
  Box input, output;
};

// A filter whose output depends on the input nearby.
class LocalFilter : public Filter {
 public:
  using Filter::Filter;

  Cost cost(const Demand& demand) const final;
  void expect(const Demand& demand, std::vector<Box> boxes) final;
  Volume read(const Box& box, Index channel) final;

 protected:
  // The input that a part of the output depends on. Indices beyond the input wrap round.
  virtual Range input_range(int /*axis*/, Range output) const { return output; }
  virtual Extent input_extent(Extent output) const { return output; }  // At most.
  // What run() allocates, and how long it takes.
  virtual Index work_bytes(Extent in, Extent out) const = 0;
  virtual double estimated_ms(Extent out) const = 0;

  // Leaves `in` as it is, so that it can be run again.
  virtual void run(const Placement& place, View<const float> in, View<float> out) = 0;
  // Whether run() takes several frames at once. If not, it gets one after the other.
  virtual bool takes_frames() const { return false; }
  // Takes alpha, which is not to be filtered, to the output's grid.
  virtual void carry(const Placement& place, View<const float> in, View<float> out) {
    run(place, in, out);
  }

 private:
  Demand demand_on_input(const Demand& demand) const;
  Box input_box(Box box) const;
  Volume read_wrapped(const Box& box, Index channel);
};

}  // namespace gpuimg
