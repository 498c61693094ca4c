#include "core/io/jpeg/decoder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace gpuimg::jpeg {
namespace {

Error damaged_jpeg(const char* reason) {
  return damaged_file(fmt::format("it is truncated, damaged or not JPEG ({})", reason));
}

Error unread_coding(const std::string& coding) {
  return Error{fmt::format(
      "{} JPEG is not read; convert it to TIFF or PNG, for example with ffmpeg", coding)};
}

CodedJpeg::Table table_of(const JHUFF_TBL& table) {
  return {{table.bits + 1, std::end(table.bits)}, {table.huffval, std::end(table.huffval)}};
}

// Frames of Motion JPEG leave their Huffman tables out, and not every decoder knows them.
bool has_tables(const jpeg_decompress_struct& state, const jpeg_component_info& component) {
  const auto has = [](const auto& tables, int i) { return i < std::ssize(tables) && tables[i]; };
  return has(state.quant_tbl_ptrs, component.quant_tbl_no) &&
         has(state.dc_huff_tbl_ptrs, component.dc_tbl_no) &&
         has(state.ac_huff_tbl_ptrs, component.ac_tbl_no);
}

}  // namespace

Decoder::Decoder(InputFile& file) : file_(file), trap_(damaged_jpeg) {
  source_.init_source = source_.term_source = [](j_decompress_ptr) {};
  source_.resync_to_restart = jpeg_resync_to_restart;
  source_.fill_input_buffer = [](j_decompress_ptr state) -> boolean {
    Decoder& self = owner(state->client_data);
    self.trap_.call_back([&] { self.fill_buffer(); });
    return TRUE;
  };
  source_.skip_input_data = [](j_decompress_ptr state, long count) {
    owner(state->client_data).skip(count);
  };
  // Left alone, libjpeg only warns of damage, and makes up the pixels.
  trap_.emit_message = [](j_common_ptr state, int level) {
    if (level >= 0) return;  // A trace.
    Decoder& self = owner(state->client_data);
    bool harmless = false;
    self.trap_.call_back([&] { harmless = self.is_harmless_warning(); });
    if (!harmless) self.trap_.error_exit(state);
  };
  state_.err = &trap_;
  state_.client_data = this;
}

Decoder::~Decoder() { jpeg_destroy_decompress(&state_); }

bool Decoder::read_header() {
  try {
    trap_.run([&] {
      jpeg_create_decompress(&state_);
      state_.src = &source_;
      for (const int code : {marker::app1, marker::app2, marker::app13, marker::comment}) {
        jpeg_save_markers(&state_, code, max_segment_bytes);
      }
      jpeg_read_header(&state_, TRUE);
    });
  } catch (const Error&) {
    if (trap_.msg_code == JERR_SOF_UNSUPPORTED) throw unread_coding("lossless or hierarchical");
    if (trap_.msg_code != JERR_BAD_PRECISION || state_.data_precision != 12) throw;
  }
  if (state_.data_precision != 8) throw unread_coding(fmt::format("{}-bit", state_.data_precision));
  padding_counted_to_ = position();
  return state_.out_color_space == JCS_GRAYSCALE || state_.out_color_space == JCS_RGB;
}

std::vector<Segment> Decoder::metadata_segments() const {
  std::vector<Segment> segments;
  for (const auto* saved = state_.marker_list; saved != nullptr; saved = saved->next) {
    segments.push_back(
        {saved->marker, {reinterpret_cast<const char*>(saved->data), saved->data_length}});
  }
  return segments;
}

std::optional<CodedJpeg> Decoder::plain_scan() const {
  const bool grey = state_.jpeg_color_space == JCS_GRAYSCALE;
  const bool sequential = !state_.progressive_mode && state_.Ss == 0 && state_.Se == DCTSIZE2 - 1;
  if (!(grey || state_.jpeg_color_space == JCS_YCbCr) || !sequential || state_.arith_code ||
      state_.comps_in_scan != state_.num_components || has_stray_bytes_) {
    return std::nullopt;
  }
  CodedJpeg scan{.start = position(), .restart_interval = state_.restart_interval};
  for (const auto* component : std::span(state_.cur_comp_info, state_.comps_in_scan)) {
    if (!has_tables(state_, *component)) return std::nullopt;
    scan.components.push_back({table_of(*state_.dc_huff_tbl_ptrs[component->dc_tbl_no]),
                               table_of(*state_.ac_huff_tbl_ptrs[component->ac_tbl_no]),
                               grey ? 1 : component->h_samp_factor * component->v_samp_factor});
  }
  // A lone component is coded block by block, whatever its sampling factors say.
  scan.units =
      ceil_div(state_.image_width, Index{DCTSIZE} * (grey ? 1 : state_.max_h_samp_factor)) *
      ceil_div(state_.image_height, Index{DCTSIZE} * (grey ? 1 : state_.max_v_samp_factor));
  return scan;
}

void Decoder::read(Range rows, std::byte* out) {
  const Index row_bytes = Index{state_.image_width} * state_.num_components;
  const bool is_first = !started_;
  started_ = true;
  trap_.run([&] {
    if (is_first) jpeg_start_decompress(&state_);
    while (next_row() < rows.end) {
      // Rows above the wanted ones land on the first, and are overwritten.
      auto* row =
          reinterpret_cast<JSAMPLE*>(out) + std::max<Index>(next_row() - rows.begin, 0) * row_bytes;
      jpeg_read_scanlines(&state_, &row, 1);
    }
    // Much damage shows only in data that are left over.
    if (next_row() == state_.output_height) jpeg_finish_decompress(&state_);
  });
}

void Decoder::fill_buffer() {
  if (buffer_end_ >= file_.size()) throw damaged_file("the file is truncated");
  const Index count = std::min<Index>(file_.size() - buffer_end_, std::ssize(buffer_));
  file_.read(buffer_end_, reinterpret_cast<std::byte*>(buffer_.data()), count);
  buffer_end_ += count;
  source_.next_input_byte = buffer_.data();
  source_.bytes_in_buffer = count;
}

void Decoder::skip(Index count) {
  if (count <= 0) return;
  const Index buffered = std::min(count, static_cast<Index>(source_.bytes_in_buffer));
  source_.next_input_byte += buffered;
  source_.bytes_in_buffer -= buffered;
  buffer_end_ += count - buffered;
}

// The zeros that stand before markers, from the last call to the marker that libjpeg is at.
Index Decoder::count_padding() {
  Index total = 0, zeros = 0;
  bool after_ff = false;
  while (padding_counted_to_ < position()) {
    const Index count = std::min<Index>(position() - padding_counted_to_, std::ssize(buffer_));
    for (const char byte : file_.read_text(padding_counted_to_, count)) {
      if (after_ff) {
        if (byte != '\0') total += zeros;  // FF 00 is no marker, but a coded FF.
        zeros = 0;
      } else if (byte != '\xFF') {
        zeros = byte == '\0' ? zeros + 1 : 0;
      }
      after_ff = byte == '\xFF';
    }
    padding_counted_to_ += count;
  }
  return total + zeros;
}

bool Decoder::is_harmless_warning() {
  switch (trap_.msg_code) {
    case JWRN_JFIF_MAJOR:
    case JWRN_ADOBE_XFORM:
    case JWRN_NOT_SEQUENTIAL:  // Some cameras leave the scan's unused fields at zero.
      return true;
    case JWRN_EXTRANEOUS_DATA:
      has_stray_bytes_ = true;
      // After coded data, zeros are a camera's padding. Anything else is data that went undecoded.
      // libjpeg's count includes what it has dropped at restart markers since its last warning.
      return !started_ || count_padding() >= trap_.msg_parm.i[0];
    default:
      return false;
  }
}

}  // namespace gpuimg::jpeg
