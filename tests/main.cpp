#define CATCH_CONFIG_RUNNER
#include <cstdlib>
#include <iostream>

#include "core/base/error.hpp"
#include "tests/catch.hpp"
#include "tests/support.hpp"

int main(int argc, char** argv) {
  try {
    std::cout << "Back end: " << gpuimg::test::backend().device_name() << '\n';
  } catch (const gpuimg::BackendUnavailable& error) {
    constexpr int skipped = 77;
    const char* required = std::getenv("GPUIMG_REQUIRE_GPU");
    std::cout << "The CUDA cases cannot run: " << error.what() << '\n';
    return required != nullptr && std::string_view(required) == "1" ? EXIT_FAILURE : skipped;
  }
  const int status = Catch::Session().run(argc, argv);
  gpuimg::test::close_backend();
  return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
