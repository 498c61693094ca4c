#pragma once

#include "core/io/format.hpp"
#include "core/io/tiff/stack.hpp"

namespace gpuimg {

// The image that the OME-XML `description` makes of `pages`, and of those of other files.
TiffStack ome_stack(const ReadRequest& request, std::string_view description, TiffHandle& tiff,
                    const std::vector<Page>& pages);

}  // namespace gpuimg
