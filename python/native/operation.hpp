// An entry point that reads and writes a framework's own buffers, on its stream. futhark_rt._routines
// generates it: it takes sizes and then arrays, and returns arrays. None of this needs the GIL.
#pragma once

#include <map>
#include <span>

#include "function.hpp"

namespace futhark_rt::python {

class Operation {
 public:
  struct Operand {
    std::string element;
    std::vector<int> extents;  // as indices of sizes; -1 is an extent of 1
    ArraySymbols symbols;
    std::string project;  // takes a result out of the record of them, if there is one
  };

  struct Description {
    std::string name;  // for messages
    std::string path;
    Library::Settings settings;
    std::string symbol;
    size_t size_count;
    std::vector<Operand> inputs;
    std::vector<Operand> outputs;
    std::string free_record;  // from Futhark 0.26.1, several results come as one record
  };

  // Dense, and of the shape that the sizes give it.
  struct Buffer {
    futhark_rt_handle data;
    int64_t count;
  };

  explicit Operation(Description description);

  // On CUDA it only queues the work, unless a kernel can fail or the program reads from the device.
  void run(const std::optional<Library::Queue>& queue, std::span<const int64_t> sizes,
           std::span<const Buffer> inputs, std::span<const Buffer> outputs);

  // Operations last as long as the process, since a framework may have compiled a key into its code.
  static void add(const std::string& key, const Description& description);
  static Operation& find(std::string_view key);
  static void clear_caches();

 private:
  class Instance;
  Instance& instance_for(const std::optional<Library::Queue>& queue);

  Description description_;
  Signature signature_;
  std::mutex mutex_;
  std::map<std::optional<Library::Queue>, Instance*> instances_;
};

void bind_operations(nb::module_& module);
void bind_xla(nb::module_& module);

}  // namespace futhark_rt::python
