#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/backend/backend.hpp"
#include "core/flow/source.hpp"
#include "core/io/tables/point_table.hpp"

namespace gpuimg {

// To `staged`, or where that is empty to standard output.
void write_point_table(const Points& points, const std::vector<PointColumn>& more,
                       const ImageInfo& file, PointStyle style,
                       const std::filesystem::path& staged);

// The rows "frame,label,count" of --counts. A frame with no point has one too. `labels` is null
// where there are none.
std::string count_points(const Points& points, const std::vector<Index>* labels, Range frames);

// An image that is 0 but for each point's score, at its nearest voxel.
class PointImage final : public Source {
 public:
  PointImage(Backend& backend, ImageInfo info, Points points);

  Cost cost(const Demand& demand) const override;
  void expect(const Demand& /*demand*/, std::vector<Box> /*boxes*/) override {}
  Volume read(const Box& box, Index channel) override;

 private:
  Backend& backend_;
  Points points_;  // By row.
};

}  // namespace gpuimg
