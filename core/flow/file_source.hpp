#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/flow/windows.hpp"

namespace gpuimg {

// A file's pixels. They cross the bus in the file's own type, and the next block is read and
// uploaded while this one is in work. Errors name the file.
class FileSource final : public Source {
 public:
  // `info` is the reader's, with only the channels from `first_channel` on that are to be seen.
  FileSource(Workspace& work, std::string path, Reader& reader, ImageInfo info,
             Index first_channel = 0);

  Cost cost(const Demand& demand) const override;
  void expect(const Demand& demand, std::vector<Box> boxes) override;
  Volume read(const Box& box, Index channel) override;
  bool mixes_luma() const override { return true; }

  // The block as it is stored, with all the file's channels, in the back end's memory.
  Cost cost_of_taking(const Demand& demand) const;
  PixelBuffer take(const Box& box);

  std::string_view decoder() const { return decoded_ ? work_.jpeg->name() : reader_.codec(); }

  Watch watch;                             // Gets each block as it is stored.
  std::function<void(double)> progress;    // Gets the share of the file that has been read.
  std::optional<PixelBuffer> first_frame;  // Where it was read before there was a back end.

 private:
  struct Block {
    Box box;
    std::optional<PixelBuffer> on_host, on_device;
  };

  Cost cost_of_decoding(const Demand& demand, Index bytes) const;
  void start_reading(const Box& box, const Demand& demand);
  std::vector<Box> layers_of(const Block& block) const;
  void bring(const Block& block, const Box& layer, bool is_read);
  void stop_reading();
  void note_progress(const Box& box);
  bool is_decoded();

  Workspace& work_;
  std::string path_;
  Reader& reader_;
  Index first_channel_;
  Demand demand_;
  std::vector<Box> boxes_;
  std::size_t taken_ = 0;  // Of boxes_.
  std::optional<ReadWindow> window_;
  bool has_tried_codec_ = false;
  std::optional<PixelBuffer> decoded_;                  // A JPEG, whole, by the back end.
  std::optional<std::pair<Box, PixelBuffer>> current_;  // For its other channels.
  std::optional<Block> next_;
  std::future<void> reading_;  // Fills next_. It comes last, so that it is waited for first.
};

}  // namespace gpuimg
