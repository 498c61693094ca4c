#include "cli/subcommands.hpp"

namespace gpuimg {
namespace {

constexpr std::array table{
    Subcommand{"convolve",
               "Filter images and volumes with a kernel",
               StepDefinition{define_convolve},
               {"photo.jpg --kernel gaussian:2 -o blurred.png",
                "stacks/ --kernel psf.tif --normalize -o filtered/ --report times.json"}},
    Subcommand{"fft-filter",
               "Filter images and volumes by frequency",
               StepDefinition{define_fft_filter},
               {"photo.jpg --highpass 4 --keep-mean --pad -o flat.png --preview preview.png",
                "scans/ --notch 40,-12:3 -o clean/ --spectrum spectra/"}},
    Subcommand{"median",
               "Remove hot pixels and specks, by the median of a box",
               StepDefinition{define_median},
               {"stack.tif -o clean.tif", "stacks/ --radius 2 --per-plane -o clean/"}},
    Subcommand{"tophat",
               "Take an uneven background away",
               StepDefinition{define_tophat},
               {"stack.tif --radius 30,30,0 -o flat.tif",
                "stacks/ --radius 30,30,0 ! ivote3 --radius 6,6,4 -o cells/"}},
    Subcommand{"ivote3",
               "Find cell centres, given their radius",
               StepDefinition{define_ivote3, Product::points},
               {"nuclei.tif --radius 7,7,3 -o cells.csv --preview cells.png",
                "stacks/ --radius 5um --polarity dark -o tables/ --report counts.json"}},
    Subcommand{"lmax",
               "Find local maxima or minima",
               StepDefinition{define_lmax, Product::points},
               {"spots.tif --radius 3 --threshold 500 --subvoxel -o spots.csv",
                "stacks/ --radius 2um --max-count 100 -o tables/ --preview previews/"}},
    Subcommand{"sift",
               "Find and describe features in pictures",
               StepDefinition{define_sift, Product::features},
               {"photos/ --max-features 8192 -o features/",
                "photo.jpg --dsp -o photo.npz --preview features.png"}},
    Subcommand{"match",
               "Match the features of two pictures, or of a whole set for COLMAP",
               define_match,
               {"a.jpg b.jpg -o pairs.csv --preview pairs.png",
                "features/ -r -o matches.txt --preview links.png"}},
    Subcommand{"biascorrect",
               "Remove the shading from MRI scans",
               StepDefinition{define_biascorrect},
               {"t1.nii.gz -o corrected.nii.gz --field field.nii.gz --preview check.png",
                "scans/ --mask 'masks/{stem}.nii.gz' -o corrected/ --save-model models/"}},
    Subcommand{
        "resize",
        "Shrink images and volumes, by the mean",
        StepDefinition{define_resize},
        {"stack.tif --bin 2,2,1 -o binned.tif", "photos/ --max-size 3200 ! sift -o features/"}},
    Subcommand{"convert",
               "Change format, type or channel, or crop",
               StepDefinition{define_convert},
               {"stack.tif -o stack.vol", "scans/ --format npy --type f32 -o arrays/"}},
    Subcommand{"compare",
               "Check that two files or folders hold the same values",
               define_compare,
               {"old.tif new.tif --atol 0.5 --diff diff.png",
                "expected/ results/ --rtol 1e-5 --junit compare.xml"}},
    Subcommand{
        "info", "Describe files, or this machine", define_info, {"stack.tif", "scans/ --json"}},
    Subcommand{"report",
               "Merge and summarise timing reports",
               define_report,
               {"times.json", "reports/ -o summary.html"}},
};

}  // namespace

std::span<const Subcommand> subcommands() { return table; }

}  // namespace gpuimg
