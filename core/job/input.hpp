#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "core/job/job.hpp"

namespace gpuimg {

// A job's open input.
struct Input {
  // Throws Error.
  Input(const Job& job, const JobOptions& options, const Warn& warn);

  // From the cropped input to the whole file.
  Point in_file(Point point) const {
    return {point.x + real(box.x.begin), point.y + real(box.y.begin), point.z + real(box.z.begin),
            point.score, point.frame + box.frame};
  }

  ImageInfo file;                  // All of it.
  Box box;                         // What --crop and --frames leave.
  std::unique_ptr<Reader> reader;  // Of that box.
  Range channels;                  // Those that --channel picks.
  ByteCounter bytes_read = std::make_shared<std::atomic<Index>>(0);
};

// Where a step's voxels lie in the input file.
struct StepGrid {
  const ImageInfo& file;
  VoxelMap to_file;
  const Subject& step;
  // What the step was given, where it shrinks that first.
  Extent given = step.image.extent;

  bool suits(const ImageInfo& mask, Extent image) const {
    return mask.extent == image || (step.per_plane && mask.extent == Extent{image.x, image.y, 1});
  }
};

// The mask at `path` on the step's grid: as large as its image, or with --per-plane perhaps as one
// plane. The file may have that size, or the input file's. With `is_placed` it may lie on any grid,
// and is placed by the headers. Without it, any size in the input's proportions will do. Throws
// FileError.
std::unique_ptr<Reader> open_mask(const std::string& path, const std::string& input,
                                  const StepGrid& grid, const ReadOptions& options, bool is_placed,
                                  const Warn& warn);

}  // namespace gpuimg
