#pragma once

#include <string>

namespace futhark_rt::passes::cpu {

// Thrown when a loop cannot run in lanes.
struct Refusal {
  std::string reason;  // what follows "because", in a user's words
};

}  // namespace futhark_rt::passes::cpu
