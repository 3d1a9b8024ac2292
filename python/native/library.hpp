// A loaded Futhark library with a context of its own, and the values that live in it.
#pragma once

#include <ffi.h>

#include <vector>

#include "tensor.hpp"

namespace futhark_rt::python {

// Needs no GIL, unless a member says so.
class Library {
 public:
  using Free = int (*)(futhark_context*, void*);
  using Shape = const int64_t* (*)(futhark_context*, void*);
  using Settings = std::vector<std::pair<std::string, std::string>>;
  using Params = std::vector<std::pair<std::string, int64_t>>;
  using Queue = std::pair<int, Stream>;  // a CUDA device's number, and a stream on it

  Library(const std::string& path, const Settings& settings, const Params& params,
          const std::optional<Queue>& queue = std::nullopt);
  Library(const Library&) = delete;
  ~Library();

  template <class Pointer>
  Pointer symbol(const std::string& name) const {
    return reinterpret_cast<Pointer>(find(name));
  }

  // Futhark keeps one message for the whole context, so a call keeps its turn until it has collected its own.
  Turns& turns() { return *turns_; }
  // During a turn. Waits for the device, and throws if that or the call that returned `status` failed.
  void finish(int status);
  // During a turn. Returns a status of Futhark's.
  int clear_caches() const {
    return symbol<int (*)(futhark_context*)>("futhark_context_clear_caches")(context());
  }
  // With the GIL, which `call` runs without. It returns a status of Futhark's.
  template <class Call>
  void run(const Call& call) {
    const Tidying tidying{turns()};
    without_gil([&] {
      const std::lock_guard turn(turns());
      finish(call());
    });
  }

  const futhark_rt_binding& binding() const { return *binding_; }
  futhark_context* context() const { return context_.get(); }
  Engine& engine() { return *engine_; }
  // In a forked child, marks the libraries that another thread was inside.
  static void after_fork();

 private:
  void* find(const std::string& name) const;
  void throw_error(int status);

  void* handle_;  // never closed, since its threads' destructors and drivers' callbacks may outlive us
  const futhark_rt_binding* binding_ = nullptr;
  std::shared_ptr<futhark_context> context_;
  std::optional<Engine> engine_;
  int (*sync_)(futhark_context*) = nullptr;
  std::unique_ptr<Turns> turns_ = std::make_unique<Turns>();
};

// Memory that a program uses as an array without owning it.
struct Loan {
  Tensor tensor;
  bool is_donated = false;
  int references = 1;  // the program's, and one more so that it never frees the memory
};

// An array or an opaque value of a program's.
struct Value final : Memory {
  Value(std::shared_ptr<Library> owner, Library::Free free_function)
      : library(std::move(owner)), free(free_function) {}
  ~Value() override;

  std::shared_ptr<Library> library;
  Library::Free free;
  void* pointer = nullptr;
  std::vector<std::shared_ptr<Loan>> loans;  // that it may refer to
};

// Python's hold on an opaque value.
struct Handle {
  std::shared_ptr<Value> value;
};

// A C function whose signature is known only at run time.
class Signature {
 public:
  Signature(ffi_type* result, std::vector<ffi_type*> parameters);
  Signature(const Signature&) = delete;

  ffi_arg call(void (*function)(), void** arguments) const;

 private:
  std::vector<ffi_type*> parameters_;
  mutable ffi_cif interface_{};
};

}  // namespace futhark_rt::python
