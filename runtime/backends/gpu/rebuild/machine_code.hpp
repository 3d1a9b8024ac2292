// Reads which floating-point instructions NVIDIA's assembler made of each line of PTX. Nothing else shows
// which products it fused.
#pragma once

#include <map>
#include <string_view>

namespace futhark_rt::core {

struct MachineOperations {
  bool adds = false;
  bool multiplies = false;
  bool fuses = false;
  int addend = 0;  // the line of the product that all its fused sums add, if their registers show it
};

// By line, for the kernel whose PTX is on lines `first` to `last`. `cubin` must have line information. The
// result is empty if the file or its instructions are not of a kind that we know, as before sm_70.
std::map<int, MachineOperations> machine_operations(std::string_view cubin, std::string_view kernel,
                                                    int first, int last);

}  // namespace futhark_rt::core
