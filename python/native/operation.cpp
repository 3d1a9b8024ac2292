#include "operation.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "copy.hpp"
#include "scalar.hpp"

namespace futhark_rt::python {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, Operation, std::less<>> operations;
};

Registry& registry = *new Registry;  // never destroyed: its contexts work on streams that may be gone by then

size_t result_count(const Operation::Description& description) {
  return description.free_record.empty() ? description.outputs.size() : 1;
}

std::vector<ffi_type*> parameters_of(const Operation::Description& description) {
  std::vector<ffi_type*> types(1 + result_count(description), &ffi_type_pointer);
  types.insert(types.end(), description.size_count, &ffi_type_sint64);
  types.insert(types.end(), description.inputs.size(), &ffi_type_pointer);
  return types;
}

Tensor shaped(const Type& type, const Operation::Operand& operand, std::span<const int64_t> sizes,
              Operation::Buffer buffer) {
  Tensor tensor;
  tensor.data = buffer.data;
  tensor.element = type.element;
  tensor.rank = type.rank;
  for (int i = 0; i < type.rank; ++i)
    tensor.shape[i] = operand.extents[i] < 0 ? 1 : sizes[operand.extents[i]];
  if (tensor.count() != buffer.count || *std::min_element(&tensor.shape[0], &tensor.shape[type.rank]) < 0)
    throw Failure(PyExc_ValueError, "a buffer of " + std::to_string(buffer.count) +
                                        " elements cannot have the shape " + tensor.shape_text());
  return tensor;
}

}  // namespace

// The program with a context, which on CUDA works on one stream of the caller's.
class Operation::Instance {
 public:
  Instance(const Description& description, const std::optional<Library::Queue>& queue)
      : description_(description),
        library_(description.path, description.settings, {}, queue),
        entry_(library_.symbol<void (*)()>(description.symbol)) {
    for (const std::vector<Operand>* operands : {&description.inputs, &description.outputs})
      for (const Operand& operand : *operands)
        types_.push_back(Type::of_array(library_, operand.element, operand.element,
                                        static_cast<int>(operand.extents.size()), operand.symbols));
    if (description.free_record.empty()) return;
    free_record_ = library_.symbol<Library::Free>(description.free_record);
    for (const Operand& operand : description.outputs)
      projections_.push_back(library_.symbol<Project>(operand.project));
  }

  void run(const Signature& signature, std::span<const int64_t> sizes, std::span<const Buffer> inputs,
           std::span<const Buffer> outputs) {
    const std::lock_guard turn(library_.turns());
    Arrays arrays{*this, std::vector<void*>(types_.size())};
    void** results = &arrays.pointers[inputs.size()];
    for (size_t i = 0; i < inputs.size(); ++i) {
      arrays.pointers[i] = types_[i].wrap(
          library_, shaped(types_[i], description_.inputs[i], sizes, inputs[i]), arrays.references);
      if (arrays.pointers[i] == nullptr) throw std::bad_alloc();
    }
    const int status = call(signature, sizes, std::span(arrays.pointers).first(inputs.size()), results);
    for (size_t i = 0; status == 0 && i < outputs.size(); ++i) {
      const Type& type = types_[inputs.size() + i];
      deliver(shaped(type, description_.outputs[i], sizes, outputs[i]),
              type.values_raw(library_.context(), results[i]));
    }
    if (status != 0 || library_.binding().may_have_failed(library_.context())) library_.finish(status);
  }

  Library& library() { return library_; }

 private:
  using Project = int (*)(futhark_context*, void**, const void*);

  // The program's inputs and then its results.
  struct Arrays {
    ~Arrays() {
      for (size_t i = 0; i < pointers.size(); ++i)
        if (pointers[i] != nullptr) owner.types_[i].free(owner.library_.context(), pointers[i]);
    }

    Instance& owner;
    std::vector<void*> pointers;
    int references = 1;  // to all the inputs together, and one more so that none is ever freed
  };

  int call(const Signature& signature, std::span<const int64_t> sizes, std::span<void*> inputs,
           void** results) {
    void* record = nullptr;
    std::vector<Word> words{{.pointer = library_.context()}};
    for (size_t i = 0; i < result_count(description_); ++i)
      words.push_back({.pointer = free_record_ != nullptr ? &record : &results[i]});
    for (const int64_t size : sizes) words.push_back({.bits = static_cast<uint64_t>(size)});
    for (void* input : inputs) words.push_back({.pointer = input});
    std::vector<void*> addresses(words.size());
    for (size_t i = 0; i < words.size(); ++i) addresses[i] = &words[i];
    auto status = static_cast<int>(signature.call(entry_, addresses.data()));
    for (size_t i = 0; status == 0 && i < projections_.size(); ++i)
      status = projections_[i](library_.context(), &results[i], record);
    if (record != nullptr) free_record_(library_.context(), record);
    return status;
  }

  void deliver(Tensor output, futhark_rt_handle result) {
    if (output.count() == 0) return;
    const Engine& engine = library_.engine();
    output.device = engine.device;
    output.make_row_major();
    const TensorView to(engine, output, output.element.bytes);
    output.data = result;
    const TensorView from(engine, output, output.element.bytes);
    engine.check(engine.calls.copy(engine.context, &to.view, &from.view));
  }

  const Description& description_;
  Library library_;
  void (*entry_)();
  std::vector<Type> types_;
  Library::Free free_record_ = nullptr;
  std::vector<Project> projections_;
};

Operation::Operation(Description description)
    : description_(std::move(description)), signature_(&ffi_type_sint32, parameters_of(description_)) {}

void Operation::run(const std::optional<Library::Queue>& queue, std::span<const int64_t> sizes,
                    std::span<const Buffer> inputs, std::span<const Buffer> outputs) {
  try {
    if (sizes.size() != description_.size_count || inputs.size() != description_.inputs.size() ||
        outputs.size() != description_.outputs.size())
      throw Failure(PyExc_ValueError, "wrong number of sizes or buffers");
    instance_for(queue).run(signature_, sizes, inputs, outputs);
  } catch (const Failure& failure) {
    throw Failure(failure.type(), description_.name + "(): " + failure.what());
  }
}

Operation::Instance& Operation::instance_for(const std::optional<Library::Queue>& queue) {
  const std::lock_guard lock(mutex_);
  Instance*& instance = instances_[queue];
  if (instance == nullptr) instance = new Instance(description_, queue);
  return *instance;
}

void Operation::add(const std::string& key, const Description& description) {
  const std::lock_guard lock(registry.mutex);
  registry.operations.try_emplace(key, description);
}

Operation& Operation::find(std::string_view key) {
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.operations.find(key);
  if (found == registry.operations.end())
    throw Failure(error_type, "this Futhark operation was compiled in another process: trace it here first");
  return found->second;
}

void Operation::clear_caches() {
  std::vector<Instance*> all;
  {
    const std::lock_guard lock(registry.mutex);
    for (auto& [key, operation] : registry.operations) {
      const std::lock_guard held(operation.mutex_);
      for (const auto& [queue, instance] : operation.instances_) all.push_back(instance);
    }
  }
  for (Instance* instance : all) {
    if (instance == nullptr) continue;  // it failed to start
    const std::lock_guard turn(instance->library().turns());
    instance->library().finish(instance->library().clear_caches());
  }
}

void bind_operations(nb::module_& module) {
  using Text = const std::string&;
  using Operands = std::vector<std::tuple<std::string, std::vector<int>, ArraySymbols, std::string>>;
  using Buffers = std::vector<std::pair<futhark_rt_handle, int64_t>>;
  static constexpr auto kAs = []<class Struct>(const auto& tuples) {
    std::vector<Struct> structs;
    structs.reserve(tuples.size());
    for (const auto& tuple : tuples)
      structs.push_back(std::apply([](const auto&... members) { return Struct{members...}; }, tuple));
    return structs;
  };
  module.def("add_operation",
             [](Text key, Text name, const nb::bytes& path, const Library::Settings& settings, Text symbol,
                size_t size_count, const Operands& inputs, const Operands& outputs, Text free_record) {
               Operation::add(key, {name, path.c_str(), settings, symbol, size_count,
                                    kAs.operator()<Operation::Operand>(inputs),
                                    kAs.operator()<Operation::Operand>(outputs), free_record});
             });
  module.def(
      "run_operation",
      [](Text key, std::optional<Library::Queue> queue, const std::vector<int64_t>& sizes,
         const Buffers& inputs, const Buffers& outputs) {
        without_gil([&] {
          Operation::find(key).run(queue, sizes, kAs.operator()<Operation::Buffer>(inputs),
                                   kAs.operator()<Operation::Buffer>(outputs));
        });
      },
      nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace futhark_rt::python
