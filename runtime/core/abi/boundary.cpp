#include "core/abi/boundary.hpp"

#include <utility>

namespace futhark_rt::core {

ErrorSlot::~ErrorSlot() {
  std::free(message_);
  std::free(spare_);
}

void ErrorSlot::set(const char* message) noexcept {
  const std::lock_guard lock(mutex_);
  if (message_ != nullptr) return;
  message_ = strdup(message);
  if (message_ == nullptr) message_ = std::exchange(spare_, nullptr);
}

char* ErrorSlot::take() noexcept {
  const std::lock_guard lock(mutex_);
  if (spare_ == nullptr) spare_ = strdup("out of memory");
  return std::exchange(message_, nullptr);
}

futhark_rt_status record_exception(ErrorSlot& errors) noexcept {
  const auto record = [&](futhark_rt_status status, const char* message) {
    errors.set(message);
    return status;
  };
  try {
    throw;
  } catch (const Error& error) {
    return record(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return record(FUTHARK_RT_OUT_OF_MEMORY, "out of memory on the host");
  } catch (const std::invalid_argument& error) {
    return record(FUTHARK_RT_INVALID_ARGUMENT, error.what());
  } catch (const std::exception& error) {
    return record(FUTHARK_RT_FAILED, error.what());
  } catch (...) {
    return record(FUTHARK_RT_FAILED, "a callback threw an exception");
  }
}

char* to_c_string(const std::string& text) {
  char* copy = strdup(text.c_str());
  if (copy == nullptr) throw std::bad_alloc();
  return copy;
}

}  // namespace futhark_rt::core
