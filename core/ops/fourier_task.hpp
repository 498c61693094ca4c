#pragma once

#include <map>

#include "core/ops/fourier.hpp"
#include "core/ops/operation.hpp"

namespace gpuimg {

// Columns that wait outside the back end, and go in and out by any rows and columns.
class ColumnStore {
 public:
  ColumnStore(const Subject& subject, Index columns, Index rows);

  void save(Backend& backend, Range columns, Range rows, const Frequency* values);
  void save_from_host(Range columns, Range rows, const Frequency* values);
  void load(Backend& backend, Range columns, Range rows, Frequency* values);

 private:
  std::unique_ptr<Scratch> scratch_;
  Index rows_;
};

// Rows to columns, some work on the columns, and back to rows. Where a slab does not hold whole
// columns, a first pass puts them in a store, and they are worked on there in blocks.
class FourierTask : public Task {
 public:
  Extent output_extent() const override { return subject_.image.extent; }
  Range input_range(int /*axis*/, Range output) const override { return output; }
  Index halo(int /*axis*/) const override { return 0; }
  Index work_bytes(Extent in, Extent out) const override;

  bool needs_first_pass(Extent slab) const override;
  void absorb(const Placement& place, View<const float> in) override;
  void digest(Index channel) override;
  void run(const Placement& place, View<const float> in, View<float> out) override;
  void carry(const Placement& place, View<const float> in, View<float> out) override;

 protected:
  // `transform` is the padded size of one transform.
  FourierTask(const Subject& subject, Backend& backend, const RowPlan& rows, Extent transform);

  // What process() holds for so many columns of so many planes, beside the columns themselves.
  virtual Index block_bytes(Index columns, Index planes) const;
  virtual void process(const ColumnBlock& block, Index channel) = 0;
  virtual void emit(const Placement& place, View<const float> in, const Frequency* columns,
                    View<float> out) = 0;

  static Index bytes_of(Index columns, Index rows) {
    return columns * rows * Index{sizeof(Frequency)};
  }
  Range rows_of(const Slab& slab) const;

  const Subject& subject_;
  Backend& backend_;
  RowPlan plan_;
  Extent transform_;
  std::unique_ptr<RowTransform> rows_;

 private:
  Index whole_columns_bytes(Index columns) const;

  std::map<Index, ColumnStore> stores_;  // By channel.
  Index slab_bytes_ = 0;                 // What a slab took, and so what a block may take.
};

}  // namespace gpuimg
