#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/flow/windows.hpp"

namespace gpuimg {

// Takes an image's blocks to a file, to a watcher, or to both. One block is downloaded and written
// while the next is made. Errors name the file.
class ImageSink {
 public:
  struct Target {
    std::string path;        // Empty for no file.
    bool as_slices = false;  // A file for each plane, numbered after `path`.
    WriteOptions options;
  };

  // Refuses an image that the format cannot hold.
  ImageSink(Workspace& work, ImageInfo image, Target target);

  const ImageInfo& image() const { return image_; }
  Extent grain() const { return grain_; }  // What its boxes must be made of.
  ChannelLayout layout() const { return writer_ ? writer_->layout() : ChannelLayout::planar; }

  // `made` is the cost of one channel of a block.
  Cost cost(const Demand& demand, const Cost& made) const;

  Plan plan_for(const Source& source) const;

  // A store's files are made in `workshop`, if there is one.
  void create_file(StagedFiles& files, const std::filesystem::path& workshop = {});
  // Rounds and writes what `source` gives for the boxes of `plan`. It returns how many values it
  // had to clamp. `inspect` sees them before that.
  using Inspect = std::function<void(const Box&, Index channel, View<const float>)>;
  Index pull(Source& source, const Plan& plan, const Inspect& inspect = {});

  // The same for some boxes, without finish().
  Index pull(Source& source, const Plan& plan, const std::vector<Box>& boxes,
             const Inspect& inspect);

  // The parts of pull(), for pixels that come another way. They lie in the back end's memory.
  void start(const Demand& demand);
  PixelBuffer blank(const Box& box);
  void put(const Box& box, PixelBuffer pixels);
  void flush();
  void finish();

  std::string_view encoder() const { return encoder_; }
  std::vector<std::string> files(const StagedFiles& staged) const;

  Watch watch;  // Gets each block as it is stored.
  std::function<void(const Box&, std::string receipt)>
      written;  // Hears of each block that is in the file.
  // Where the source's boxes lie in the image, if they are numbered another way.
  std::function<Box(const Box&)> place;

 private:
  bool needs_window(Extent block) const;
  bool encode(const Box& box, const Pixels& pixels);
  void write(const Box& box, const Pixels& pixels);
  void writing(const std::function<void()>& work);

  Workspace& work_;
  ImageInfo image_;
  Target target_;
  bool takes_any_box_ = true, is_store_ = false;
  Extent grain_;
  std::unique_ptr<Writer> writer_;
  std::string_view encoder_;
  Demand demand_;
  std::optional<WriteWindow> window_;
  std::optional<PixelBuffer> made_, on_host_;
  std::future<void> writing_;  // Of those two. It comes last, so that it is waited for first.
};

}  // namespace gpuimg
