#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/ops/fourier/fourier.hpp"
#include "core/ops/operation.hpp"

namespace gpuimg {

// Columns that wait outside the back end. They go in and out by any columns, for any whole rows of
// the image.
class ColumnStore {
 public:
  ColumnStore(Workspace& work, Index columns, Extent image)
      : work_(work),
        values_(work.scratch, {.extent = {image.y, image.z, columns}, .type = PixelType::f64}) {}

  void save(Range columns, const Box& rows, const Frequency* values);
  void save_from_host(Range columns, const Box& rows, const Frequency* values);
  void load(Range columns, const Box& rows, Frequency* values);

 private:
  Workspace& work_;
  ScratchImage values_;
};

// Rows to columns, some work on the columns, and back to rows. Where a block does not hold a whole
// transform, this is a barrier: a frame's rows go to a store, its columns are worked on there, and
// only then is the first block made.
class FourierFilter : public Filter {
 public:
  Cost cost(const Demand& demand) const override;
  void expect(const Demand& demand, std::vector<Box> boxes) final;
  Volume read(const Box& box, Index channel) final;

 protected:
  // `transform` is the padded size of one transform.
  FourierFilter(const Step& step, const RowPlan& rows, Extent transform);

  // What process() holds for so many columns of so many planes, beside the columns themselves.
  virtual Index block_bytes(Index columns, Index planes) const;
  // Whether the next two take several frames at once.
  virtual bool takes_frames() const { return false; }
  virtual void process(const ColumnBlock& block, Index channel) = 0;
  // `in` holds the input's rows if the plan has a tail.
  virtual void emit(const Box& rows, Index channel, View<const float> in, const Frequency* columns,
                    View<float> out) = 0;

  static Index bytes_of(Index columns, Index rows) {
    return columns * rows * Index{sizeof(Frequency)};
  }

  RowPlan plan_;
  Extent transform_;
  std::unique_ptr<RowTransform> rows_;

 private:
  bool is_stored(const Demand& demand) const;
  Box rows_of(Box box) const;
  Index rows_bytes(Extent rows) const;
  Index whole_columns_bytes(Index columns) const;
  void require_finite() const;
  Volume make_directly(const Box& rows, Index channel);
  Volume make_from_store(const Box& rows, Index channel);
  void store_frame(Index frame);
  void process_store(Index channel, Index most_bytes);

  Demand demand_;
  std::vector<Box> expected_rows_;
  Index stored_frame_ = -1;
  std::map<Index, ColumnStore> stores_;  // By channel.
};

}  // namespace gpuimg
