#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/io/files/file.hpp"

namespace gpuimg {

// The gzip or zlib stream that starts at `offset`, as the bytes that it holds. It inflates only as
// far as it is read, and can go back. Reading the last of `size` bytes also checks the checksum.
// A size that the file is too short to hold, even compressed, is refused at once; 0 is unknown.
// A stream that goes on after `size` is reported then too, to a copy of `warn`.
std::shared_ptr<ByteSource> make_inflating_source(std::shared_ptr<InputFile> file, Index offset,
                                                  Index size, Warn warn = {});
// Inflates all of the stream to count its bytes: gzip's own count wraps at 4 GiB.
Index inflated_size(std::shared_ptr<InputFile> file, Index offset);

enum class Wrapping { gzip, zlib };

// Appends one stream to `file` from `offset` on, compressed on all cores, and closes the file in
// the end. Each byte is written once. What comes out of order waits in a scratch file in `folder`.
std::unique_ptr<ByteSink> make_deflating_sink(std::unique_ptr<ByteSink> file, Index offset,
                                              Wrapping wrapping,
                                              const std::filesystem::path& folder);

// One whole zlib stream, as a TIFF strip is. It may be called from many threads.
std::vector<std::byte> deflate_block(std::span<const std::byte> bytes);

}  // namespace gpuimg
