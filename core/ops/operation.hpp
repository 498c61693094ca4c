#pragma once

#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "core/error.hpp"
#include "core/image/image_info.hpp"
#include "core/ops/backend.hpp"

namespace gpuimg {

// Named values for the report.
using Fact = std::variant<bool, Index, double, std::string, std::vector<double>>;
using Facts = std::vector<std::pair<std::string, Fact>>;

// Room outside the back end for what a task must keep between slabs.
class Scratch {
 public:
  virtual ~Scratch() = default;
  virtual void write(Index offset, const std::byte* data, Index count) = 0;
  virtual void read(Index offset, std::byte* out, Index count) = 0;
};

// What an operation is asked to work on.
struct Subject {
  ImageInfo image;
  bool per_plane = false;  // Each z plane is a 2-D image of its own.
  std::function<std::unique_ptr<Scratch>(Index bytes)> make_scratch;  // Not for use while planning.
  Warn warn = [](const std::string&) {};

  Extent frame_extent() const {
    return {image.extent.x, image.extent.y, per_plane ? 1 : image.extent.z};
  }
  int dimensions() const { return image.extent.z > 1 && !per_plane ? 3 : 2; }
};

// The part of the input in hand, and the part of the output to make from it.
struct Placement {
  Slab input, output;
  Index channel = 0;
};

// One operation on one input on one back end. It says what it needs; the pipeline cuts the slabs.
class Task {
 public:
  virtual ~Task() = default;

  virtual Extent output_extent() const = 0;
  // The input voxel on which the output's first voxel lies.
  virtual Offset output_origin() const { return {}; }
  // Such a result is signed and small, so it is stored as floats where the format has them.
  virtual bool removes_mean() const { return false; }
  // Such a result has the input's scale, so the input's display range still suits it.
  virtual bool keeps_mean() const { return false; }

  // The input along y or z that `output` depends on. Indices beyond the input wrap round.
  virtual Range input_range(int axis, Range output) const = 0;
  // No input_range() along `axis` is longer than its output by more than this.
  virtual Index halo(int axis) const = 0;
  // What run() allocates in the back end, beside its input and output.
  virtual Index work_bytes(Extent in, Extent out) const = 0;
  // For one channel of one frame on one core, from a fixed model. `auto` goes by it.
  virtual double estimated_ms() const = 0;

  // Where an output depends on more than a halo, each frame is read twice. First every slab goes to
  // absorb(), then digest() is called once for each channel, and only then run().
  virtual bool needs_first_pass(Extent /*slab*/) const { return false; }
  virtual void absorb(const Placement& /*place*/, View<const float> /*in*/) {}
  virtual void digest(Index /*channel*/) {}

  // Leaves `in` as it is, so that it can be run again.
  virtual void run(const Placement& place, View<const float> in, View<float> out) = 0;
  // Takes a channel that is not to be changed, such as alpha, to the output's grid.
  virtual void carry(const Placement& place, View<const float> in, View<float> out) = 0;

  // How far two back ends may differ on an input whose largest magnitude is `peak`.
  virtual double tolerance(double peak) const = 0;
  virtual Facts results() const { return {}; }
};

// Another image that an operation can make of its input, for a file or for the preview. It is made
// on the CPU, and has no geometry.
struct SideResult {
  std::string name;
  Look look = Look::picture;
  bool for_each_channel = true;  // And frame; or else one image in all.
  // `white` is the largest value of an integer output, and 0 for floats.
  std::function<std::unique_ptr<Task>(const Subject&, Backend& cpu, float white)> plan;
};

// Checked options, shared by all inputs of a run. It knows no file and no command line.
class Operation {
 public:
  virtual ~Operation() = default;
  // All that the result depends on: --resume trusts an output that was made with the same.
  virtual Facts parameters() const = 0;
  // For one frame on one core, from a fixed model.
  virtual double estimated_ms(const Subject& subject, Index channels, Backend& cpu) const = 0;
  // Roughly, in the back end and beside the stored pixels. It settles how many files run at once.
  virtual Index work_bytes_per_voxel() const { return 24; }
};

// An operation that makes an image of each channel.
class Filter : public Operation {
 public:
  double estimated_ms(const Subject& subject, Index channels, Backend& cpu) const final {
    return plan(subject, cpu)->estimated_ms() * static_cast<double>(channels);
  }
  // Throws Error for an input that the operation cannot take.
  virtual std::unique_ptr<Task> plan(const Subject& subject, Backend& backend) const = 0;
  virtual std::vector<SideResult> side_results() const { return {}; }
};

}  // namespace gpuimg
