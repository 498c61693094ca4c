#include "core/io/jpeg/error_trap.hpp"

namespace gpuimg::jpeg {

ErrorTrap::ErrorTrap(Describe describe) : jpeg_error_mgr{}, describe_(describe) {
  jpeg_std_error(this);
  output_message = [](j_common_ptr) {};
  error_exit = [](j_common_ptr object) {
    auto& trap = *static_cast<ErrorTrap*>(object->err);
    trap.format_message(object, trap.message_);
    std::longjmp(trap.landing_, 1);
  };
}

void ErrorTrap::raise() {
  if (thrown_) std::rethrow_exception(thrown_);
  throw describe_(message_);
}

}  // namespace gpuimg::jpeg
