#include "core/cpu/fourier.hpp"

#include <algorithm>
#include <atomic>

#include "core/backend/convert_value.hpp"
#include "core/base/memory.hpp"
#include "core/base/parallel.hpp"
#include "core/cpu/fftw.hpp"
#include "core/cpu/workers.hpp"

namespace gpuimg {
namespace {

// Values that are moved across together, so that a transpose uses whole cache lines.
constexpr Index bundle = 16;

// Complex values of a line, padded so that each starts on 64 bytes and on other cache sets.
constexpr Index line_pitch(Index length) { return round_up(length, 16) + 8; }

struct Lines {
  Lines(Index count, Index length)
      : pitch(line_pitch(length)),
        memory(allocate_host(count * pitch * Index{sizeof(Frequency)})) {}
  Frequency* operator[](Index line) const {
    return reinterpret_cast<Frequency*>(memory.get()) + line * pitch;
  }

  Index pitch;
  HostMemory memory;
};

Complex* as_complex(Frequency* values) { return reinterpret_cast<Complex*>(values); }

class CpuRows final : public RowTransform {
 public:
  explicit CpuRows(const RowPlan& plan) : plan_(plan) {}

  void forward(View<const float> in, Frequency* columns) override {
    const Index rows = in.extent.rows();
    non_finite_ = false;
    for_each_bundle(rows, [&](Range part, const Lines& spectra, float* values) {
      for (Index i = 0; i < part.size(); ++i) {
        transform(in.row(part.begin + i), values, spectra[i]);
        if (!(std::abs(spectra[i][0].re) <= plan_.largest_sum)) non_finite_ = true;
      }
      for (Index k = 0; k < plan_.columns; ++k) {
        for (Index i = 0; i < part.size(); ++i) columns[k * rows + part.begin + i] = spectra[i][k];
      }
    });
  }

  void inverse(View<const float> in, const Frequency* columns, View<float> out) override {
    const Index rows = out.extent.rows();
    const float tail = plan_.tail / static_cast<float>(plan_.padded);
    for_each_bundle(rows, [&](Range part, const Lines& spectra, float* values) {
      for (Index i = 0; i < part.size(); ++i) {
        Frequency* const spectrum = spectra[i];
        if (tail != 0) transform(in.row(part.begin + i), values, spectrum);
        for (Index k = plan_.columns; k < plan_.frequencies(); ++k) {
          spectrum[k] =
              tail == 0 ? Frequency{} : Frequency{spectrum[k].re * tail, spectrum[k].im * tail};
        }
      }
      for (Index k = 0; k < plan_.columns; ++k) {
        if (k + 8 < plan_.columns) prefetch_bundle(columns + (k + 8) * rows + part.begin);
        for (Index i = 0; i < part.size(); ++i) spectra[i][k] = columns[k * rows + part.begin + i];
      }
      for (Index i = 0; i < part.size(); ++i) {
        fft_->inverse(as_complex(spectra[i]), values);
        std::copy_n(values, plan_.width, out.row(part.begin + i));
      }
    });
  }

  bool met_non_finite() override { return non_finite_; }

 private:
  static void prefetch_bundle(const Frequency* first) {
    __builtin_prefetch(first);
    __builtin_prefetch(first + bundle / 2);
  }

  template <class Work>
  void for_each_bundle(Index rows, Work work) {
    if (!fft_) fft_ = shared_real_fft(plan_.padded);
    parallel_ranges(ceil_div(rows, bundle), bundle * plan_.padded, [&](Range bundles) {
      const Lines spectra(std::min(bundle, rows), plan_.frequencies()),
          values(1, plan_.frequencies());
      for (Index i = bundles.begin; i < bundles.end; ++i) {
        work({i * bundle, std::min((i + 1) * bundle, rows)}, spectra, &values[0]->re);
      }
    });
  }

  void transform(const float* row, float* values, Frequency* spectrum) const {
    std::copy_n(row, plan_.width, values);
    if (plan_.fill) {
      std::replace_if(
          values, values + plan_.width, [](float value) { return !is_finite(value); }, *plan_.fill);
    }
    for (Index x = plan_.width; x < plan_.padded; ++x) {
      values[x] = values[padded_source(x, plan_.width, plan_.padded)];
    }
    fft_->forward(values, as_complex(spectrum));
  }

  RowPlan plan_;
  std::shared_ptr<const RealFft> fft_;
  std::atomic<bool> non_finite_ = false;
};

// One column's transform along y and z, a line at a time, which keeps it within the cache.
class ColumnTransform {
 public:
  explicit ColumnTransform(Extent size)
      : size_(size),
        along_y_(shared_complex_fft(size.y)),
        along_z_(shared_complex_fft(size.z)),
        planes_(size.z, size.y),
        across_(size.z > 1 ? bundle : 0, size.z),
        line_(1, std::max(size.y, size.z)) {}

  static Index bytes(Extent size) {
    return (size.z + 1) * line_pitch(size.y) * Index{sizeof(Frequency)};
  }
  Frequency* plane(Index z) const { return planes_[z]; }

  // Pads `values`, of `height` × `depth`, on the way in.
  void forward(const Frequency* values, Index height, Index depth) const {
    Frequency* const line = line_[0];
    for (Index z = 0; z < size_.z; ++z) {
      std::copy_n(values + padded_source(z, depth, size_.z) * height, height, line);
      for (Index y = height; y < size_.y; ++y) line[y] = line[padded_source(y, height, size_.y)];
      along_y_->forward(as_complex(line), as_complex(planes_[z]));
    }
    across_planes(&ComplexFft::forward);
  }

  void inverse(Frequency* values, Index height, Index depth) const {
    across_planes(&ComplexFft::inverse);
    for (Index z = 0; z < depth; ++z) {
      along_y_->inverse(as_complex(planes_[z]), as_complex(line_[0]));
      std::copy_n(line_[0], height, values + z * height);
    }
  }

 private:
  void across_planes(void (ComplexFft::*transform)(Complex*, Complex*) const) const {
    for (Index y = 0; y < size_.y && size_.z > 1; y += bundle) {
      const Index count = std::min(bundle, size_.y - y);
      for (Index z = 0; z < size_.z; ++z) {
        for (Index i = 0; i < count; ++i) across_[i][z] = planes_[z][y + i];
      }
      for (Index i = 0; i < count; ++i) {
        ((*along_z_).*transform)(as_complex(across_[i]), as_complex(line_[0]));
        std::copy_n(line_[0], size_.z, across_[i]);
      }
      for (Index z = 0; z < size_.z; ++z) {
        for (Index i = 0; i < count; ++i) planes_[z][y + i] = across_[i][z];
      }
    }
  }

  Extent size_;
  std::shared_ptr<const ComplexFft> along_y_, along_z_;
  Lines planes_, across_, line_;
};

// Each holds a whole transform, so a tight --memory means fewer of them.
Index worker_count(const MemoryPool& memory, Extent size, Index jobs) {
  return std::min(jobs, affordable_workers(memory, ColumnTransform::bytes(size)));
}

// Calls use(index, its transform) for each of a block's transforms, on all threads.
template <class Use>
void for_each_transform(const MemoryPool& memory, const ColumnBlock& block, Extent size, Use use) {
  const Index depth = size.z > 1 ? block.planes.size() : 1;
  const Index count = block.runs() * block.planes.size() / depth;
  std::atomic<Index> next = 0;
  const Index workers = std::min<Index>(worker_count(memory, size, count), thread_count());
  parallel_ranges(workers, count * size.rows(), [&](Range /*workers*/) {
    const ColumnTransform transform(size);
    for (Index index = next++; index < count; index = next++) {
      transform.forward(block.values + index * depth * block.height, block.height, depth);
      use(index, transform);
    }
  });
}

// The band alone is even in y, so most filters need only half of their gains worked out.
template <Profile Shape>
void apply_gains(const Gains& gains, const ColumnBlock& block, const MaskBlock& mask, Index column,
                 Index z, Frequency* __restrict values) {
  const Extent n = gains.size;
  const float scale = 1 / static_cast<float>(n.voxels());
  const auto apply = [&](Index y, float gain) {
    values[y] = {values[y].re * gain, values[y].im * gain};
  };
  const Index kx = block.columns.begin + column;
  if (mask.pairs != nullptr || gains.has_notches() || kx == 0) {
    for (Index y = 0; y < n.y; ++y)
      apply(y, scale * column_gain<Shape>(gains, block, mask, column, y, z));
    return;
  }
  const auto kz = static_cast<int>(n.z > 1 ? signed_frequency(z, n.z) : 0);
  for (Index y = 0; 2 * y <= n.y; ++y) {
    const float gain =
        scale * band_gain<Shape>(gains, static_cast<int>(kx), static_cast<int>(y), kz);
    apply(y, gain);
    if (y > 0 && 2 * y < n.y) apply(n.y - y, gain);
  }
}

}  // namespace

std::unique_ptr<RowTransform> CpuFourier::make_rows(const RowPlan& plan) {
  return std::make_unique<CpuRows>(plan);
}

void CpuFourier::filter_columns(const ColumnBlock& block, const Gains& gains,
                                const MaskBlock& mask) {
  const Extent n = gains.size;
  const Index depth = n.z > 1 ? block.planes.size() : 1, in_column = block.planes.size() / depth;
  for_each_transform(memory_, block, n, [&](Index index, const ColumnTransform& transform) {
    for (Index z = 0; z < n.z; ++z) {
      with_profile(gains.profile, [&](auto shape) {
        apply_gains<shape()>(gains, block, mask, index / in_column / block.frames,
                             z + index % in_column, transform.plane(z));
      });
    }
    transform.inverse(block.values + index * depth * block.height, block.height, depth);
  });
}

void CpuFourier::transform_columns(const ColumnBlock& block, Extent size, const UseSpectrum& use) {
  for_each_transform(memory_, block, size, [&](Index index, const ColumnTransform& transform) {
    use(index, transform.plane(0), line_pitch(size.y));
  });
}

Index CpuFourier::rows_bytes(const RowPlan& /*plan*/, Index /*rows*/) const { return 0; }

Index CpuFourier::columns_bytes(Extent transform, Index /*padded_rows*/, Index columns) const {
  return worker_count(memory_, transform, columns) * ColumnTransform::bytes(transform);
}

}  // namespace gpuimg
