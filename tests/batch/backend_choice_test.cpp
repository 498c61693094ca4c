#include "core/batch/backend_choice.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "tests/catch.hpp"

namespace gpuimg::test {

TEST_CASE("--device all leaves out a card that cannot be used, and a named one is an error") {
  const int broken = GENERATE(0, 1, 2);
  const GpuAccess gpus{[&](const BackendOptions& options) {
                         if (options.device == broken) throw BackendUnavailable("it is too old");
                         return make_cpu_backend(options);
                       },
                       [] { return std::vector<GpuSummary>(3); }};
  MachineOptions machine{.backend = BackendRequest::cuda, .devices = {}};
  const BackendChoice choice = choose_backend(machine, gpus, nullptr);
  REQUIRE(choice.devices.size() == 2);
  CHECK(choice.devices[0].options.device + choice.devices[1].options.device == 3 - broken);
  CHECK(choice.reason == "GPU " + std::to_string(broken) + " cannot be used: it is too old");

  machine.devices = {0, 1, 2};
  CHECK_THROWS_AS(choose_backend(machine, gpus, nullptr), BackendUnavailable);
}

}  // namespace gpuimg::test
