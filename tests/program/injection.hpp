// Makes the n-th allocation or driver call of this thread fail, and counts driver objects.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace injection {

enum class Fault { allocation, driver_call, lost_device };

// Routes this backend's driver through the counters.
void intercept_driver(std::string_view backend);

void arm(Fault fault, int64_t nth);
// Returns whether the fault happened.
bool disarm();

// Creations less releases, for each type of object where that is not 0.
std::map<std::string, int64_t> live_driver_objects();

}  // namespace injection
