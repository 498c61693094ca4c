#include "core/ops/convolve/kernel_text.hpp"
#include "tests/catch.hpp"
#include "tests/support.hpp"

namespace gpuimg::test {
namespace {

Taps parse(const std::string& text) {
  return parse_kernel_file(text, [](const std::string&) {}).taps();
}

}  // namespace

TEST_CASE("a kernel file reads the same however it was saved") {
  const std::string text = GENERATE(
      "0.5 -2 1\n3 0 0.25\n", "0.5,-2,1\r\n3,0,0.25", "\uFEFF0,5;-2;1\r\n3;0;0,25\r\n;;\r\n",
      "0,5\t-2\t1\n3\t0\t0,25\n", "# made by NumPy\n5.0e-01 -2.0e+00 1.0e+00\n3e0 0 2.5E-1 # row\n",
      "\n\n  0.5   -2  1 \n\n  3   0  .25\n\n", "My kernel, 3 by 2\n\n0.5, -2, +1,\n3, 0, 0.25,\n",
      "a,b,c\n\"0.5\",\"-2\",\"1\"\n\"3\",\"0\",\"0.25\"\n", ",0.5,-2,1\n,3,0,0.25\n",
      "0.5 \u22122 1;\r3 0 0.25;\r", "[[0.5, -2, 1],\n [3, 0, 0.25]]", "sep=;\n0,5;-2;1\n3;0;0,25");
  CAPTURE(text);
  const Taps taps = parse(text);
  CHECK(taps.extent == Extent{3, 2, 1});
  CHECK(taps.weights == std::vector<float>{0.5, -2, 1, 3, 0, 0.25});
}

TEST_CASE("a kernel file that is broken or ambiguous is refused") {
  const std::string text =
      GENERATE("", "\n# nothing\n", "only words", "1 2 3\n4 5\n", "1,,3\n4,5,6", "l 2 1\n2 4 2",
               "1 2 1\n2 x 2", "1 nan 1", "1 1e999 1", "0,25 0,5 0,25", "0,25\n0,5\n0,25",
               "0,1,2\n1,2,1\n2,4,2\n1,2,1", "1 2 1; 2 4 2", "1.000,5;2", "1,2,1\n#N/A,4,2\n1,2,1",
               "#REF!\n1\n2", ",a,b\n0,1,2\n1,2,4", "0,25\n1,5\n0,25", "[[[1 2]]\n\n [[3 4]]]");
  CAPTURE(text);
  CHECK_THROWS_AS(parse(text), UsageError);
}

TEST_CASE("typed inline, a semicolon ends a row") {
  const Taps taps = parse_inline_kernel(GENERATE("1 2; 3 4; 5 6", "[1,2;3,4;5,6];")).taps();
  CHECK(taps.extent == Extent{2, 3, 1});
  CHECK(taps.weights == std::vector<float>{1, 2, 3, 4, 5, 6});
}

}  // namespace gpuimg::test
