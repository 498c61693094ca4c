#include "core/io/jpeg/encoder.hpp"

#include <fmt/core.h>

namespace gpuimg::jpeg {
namespace {

Error encoding_failure(const char* reason) {
  return Error{fmt::format("cannot encode JPEG ({}); write .tif instead", reason)};
}

}  // namespace

Encoder::Encoder(OutputFile& file) : file_(file), trap_(encoding_failure) {
  destination_.next_output_byte = buffer_.data();
  destination_.free_in_buffer = buffer_.size();
  destination_.init_destination = destination_.term_destination = [](j_compress_ptr) {};
  destination_.empty_output_buffer = [](j_compress_ptr state) -> boolean {
    Encoder& self = *static_cast<Encoder*>(state->client_data);
    self.trap_.call_back([&] { self.flush(self.buffer_.size()); });
    return TRUE;
  };
  state_.err = &trap_;
  state_.client_data = this;
}

Encoder::~Encoder() { jpeg_destroy_compress(&state_); }

void Encoder::start(Extent extent, Index channels, int quality,
                    const std::vector<Segment>& metadata) {
  trap_.run([&] {
    jpeg_create_compress(&state_);
    state_.dest = &destination_;
    state_.image_width = static_cast<JDIMENSION>(extent.x);
    state_.image_height = static_cast<JDIMENSION>(extent.y);
    state_.input_components = static_cast<int>(channels);
    state_.in_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&state_);
    jpeg_set_quality(&state_, quality, /*force_baseline=*/TRUE);
    state_.write_JFIF_header = FALSE;  // It is among the metadata.
    jpeg_start_compress(&state_, TRUE);
    for (const Segment& segment : metadata) {
      jpeg_write_marker(&state_, segment.marker,
                        reinterpret_cast<const JOCTET*>(segment.data.data()), segment.data.size());
    }
  });
}

void Encoder::write(const std::byte* rows, Index count) {
  const Index row_bytes = Index{state_.image_width} * state_.input_components;
  trap_.run([&] {
    for (Index y = 0; y < count; ++y) {
      auto* row = reinterpret_cast<JSAMPLE*>(const_cast<std::byte*>(rows)) + y * row_bytes;
      jpeg_write_scanlines(&state_, &row, 1);
    }
  });
}

void Encoder::finish() {
  trap_.run([&] { jpeg_finish_compress(&state_); });
  flush(buffer_.size() - destination_.free_in_buffer);
}

void Encoder::flush(std::size_t count) {
  file_.append({reinterpret_cast<const char*>(buffer_.data()), count});
  destination_.next_output_byte = buffer_.data();
  destination_.free_in_buffer = buffer_.size();
}

}  // namespace gpuimg::jpeg
