#pragma once

#include "core/job/pipeline.hpp"
#include "core/job/side_outputs.hpp"

// What a preview cannot learn by watching a job's blocks go by.
namespace gpuimg {

// Shows planes of the first frame to `watch`, where other runs have made the blocks.
void replay(Reader& reader, Range planes, MemoryPool& host, const Watch& watch);

// A scan, its correction, the field and their histograms.
Canvas draw_correction(const Step& step, Source& result, Panel field);

}  // namespace gpuimg
