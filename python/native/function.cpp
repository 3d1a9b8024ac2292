// One call: take the arguments with the GIL, run without it, and wrap the results with it.
#include "function.hpp"

#include <cstring>
#include <memory_resource>

#include "array.hpp"
#include "copy.hpp"
#include "scalar.hpp"

namespace futhark_rt::python {
namespace {

// To NumPy any byte but 0 is true, where generated code counts on 1. Looking on a device would take a wait.
bool has_only_zeros_and_ones(const Tensor& dense) {
  if (dense.on_device()) return false;
  const auto* bytes = reinterpret_cast<const uint8_t*>(dense.data);
  const int64_t count = dense.count();
  uint64_t seen = 0;
  int64_t at = 0;
  for (uint64_t word = 0; at + 8 <= count; at += 8, seen |= word) std::memcpy(&word, bytes + at, 8);
  for (; at < count; ++at) seen |= bytes[at];
  return (seen & ~0x0101010101010101ULL) == 0;
}

class Call {
 public:
  explicit Call(const Function& function)
      : function_(function),
        library_(*function.library),
        engine_(function.library, &library_.engine()),
        words_(1 + 2 * function.results.size() + function.parameters.size(), &arena_) {}

  void take(size_t index, nb::handle object) {
    const Parameter& parameter = function_.parameters[index];
    const Type& type = parameter.type;
    Word& word = words_[1 + function_.results.size() + index];
    const bool is_donated = nb::isinstance<Donation>(object);
    const nb::handle bare = is_donated ? nb::handle(nb::cast<const Donation&>(object).value) : object;
    if (type.kind == Type::scalar) {
      word = to_scalar(*type.element.known, bare);
    } else if (type.kind == Type::array) {
      arrays_.push_back({&parameter, &word, std::make_shared<Loan>(Loan{array_of(type, bare)}), is_donated});
      loans_.push_back(arrays_.back().loan);
    } else {
      const nb::object handle = type.codec.attr("encode")(object, parameter.consumed);
      const std::shared_ptr<Value>& value = nb::cast<Handle&>(handle).value;
      if (value->library != function_.library || value->free != type.free)
        throw Failure(PyExc_TypeError, "expected this program's " + type.name);
      for (const std::shared_ptr<Loan>& loan : value->loans) {
        loan->tensor.memory->check();
        if (parameter.consumed && loan->is_donated) overwritten_.push_back(loan.get());
      }
      word.pointer = value->pointer;
      loans_.insert(loans_.end(), value->loans.begin(), value->loans.end());
      opaques_.push_back(value);
    }
  }

  // Without the GIL.
  void run() {
    for (const ArrayArgument& array : arrays_) make_usable(array);
    refuse_shared_donations();
    for (const Type& type : function_.results)
      outputs_.push_back(
          {type.kind == Type::scalar ? nullptr : std::make_shared<Value>(function_.library, type.free)});
    std::pmr::vector<void*> addresses(1 + outputs_.size() + function_.parameters.size(), &arena_);
    for (size_t i = 0; i < addresses.size(); ++i) addresses[i] = &words_[i];
    words_[0].pointer = library_.context();
    for (size_t i = 0; i < outputs_.size(); ++i) words_[1 + i].pointer = &result(i);

    const std::lock_guard turn(library_.turns());
    const bool wrapped = std::all_of(arrays_.begin(), arrays_.end(), [&](const auto& a) { return wrap(a); });
    const int status =
        wrapped ? static_cast<int>(function_.signature->call(function_.pointer, addresses.data())) : 0;
    for (const ArrayArgument& array : arrays_)
      if (array.word->pointer != nullptr) array.parameter->type.free(library_.context(), array.word->pointer);
    if (!wrapped) throw std::bad_alloc();
    // Also after a failure, which a GPU program may report with its results already made.
    for (size_t i = 0; i < outputs_.size(); ++i) adopt(i);
    library_.finish(status);
  }

  nb::object results() {
    if (outputs_.size() == 1) return result_object(0);
    nb::list all;
    for (size_t i = 0; i < outputs_.size(); ++i) all.append(result_object(i));
    return nb::tuple(all);
  }

  std::string shapes() const {
    std::string text;
    for (const ArrayArgument& array : arrays_)
      text += (text.empty() ? " The shapes are " : ", ") + array.loan->tensor.shape_text() + " for " +
              array.parameter->label;
    return text.empty() ? text : text + ".";
  }

 private:
  struct ArrayArgument {
    const Parameter* parameter;
    Word* word;
    std::shared_ptr<Loan> loan;
    bool is_donated;
  };

  struct Output {
    std::shared_ptr<Value> value;
    const Loan* alias = nullptr;  // whose memory an array is
  };

  Word& result(size_t index) { return words_[words_.size() - function_.results.size() + index]; }

  static Tensor array_of(const Type& type, nb::handle object) {
    std::optional<Tensor> tensor;
    if (PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) || PyRange_Check(object.ptr())) {
      tensor = tensor_of(libraries().attr("from_sequence")(object, type.element.known->name, type.rank));
    } else {
      tensor = try_tensor_of(object);
    }
    if (!tensor) throw Failure(PyExc_TypeError, "expected " + type.name + ", got " + class_of(object));
    if (tensor->element.native() != type.element)
      throw Failure(PyExc_TypeError, "expected " + type.name + " (" + type.element.name() +
                                         "), got an array of " + tensor->element.name());
    if (tensor->rank != type.rank)
      throw Failure(PyExc_ValueError,
                    "expected " + type.name + ", got an array of shape " + tensor->shape_text());
    return std::move(*tensor);
  }

  void make_usable(const ArrayArgument& array) {
    Tensor& tensor = array.loan->tensor;
    const bool is_here = tensor.device == engine_->device &&
                         (tensor.device.kind != Device::opencl || tensor.engine == engine_);
    const bool is_aligned = tensor.data != 0 && tensor.data % static_cast<size_t>(tensor.element.bytes) == 0;
    const Element& element = array.parameter->type.element;
    const bool consumed = array.parameter->consumed;
    const bool is_bool = element.type() == FUTHARK_RT_BOOL;
    if (is_here && is_aligned && tensor.is_row_major() && tensor.element == element &&
        (!consumed || (array.is_donated && !tensor.read_only)) &&
        (!is_bool || has_only_zeros_and_ones(tensor))) {
      if (tensor.on_device() && tensor.stream) engine_->wait_for(*tensor.stream);
      array.loan->is_donated = consumed;
      if (consumed) overwritten_.push_back(array.loan.get());
      return;
    }
    sources_.push_back(tensor.memory);  // which may be destroyed only with the GIL
    if (is_bool) tensor.element = Element::named("u8");
    tensor = dense_copy(tensor, element, engine_, engine_->device.kind != Device::host);
  }

  void refuse_shared_donations() const {
    for (const Loan* donated : overwritten_)
      for (const std::shared_ptr<Loan>& other : loans_)
        if (other.get() != donated && may_overlap(donated->tensor, other->tensor))
          throw Failure(PyExc_ValueError, "a donated array shares memory with another argument.");
  }

  bool wrap(const ArrayArgument& array) {
    array.word->pointer = array.parameter->type.wrap(library_, array.loan->tensor, array.loan->references);
    return array.word->pointer != nullptr;
  }

  // Gives a result the loans that it may depend on.
  void adopt(size_t index) {
    Output& output = outputs_[index];
    if (!output.value || result(index).pointer == nullptr) return;
    output.value->pointer = result(index).pointer;
    const bool is_array = function_.results[index].kind == Type::array;
    const int* count = is_array ? library_.binding().count_of(output.value->pointer) : nullptr;
    std::vector<std::shared_ptr<Loan>>& kept = output.value->loans;
    for (const std::shared_ptr<Loan>& loan : loans_) {
      const bool needed = is_array ? count == &loan->references : loan->references > 1;
      if (needed && std::find(kept.begin(), kept.end(), loan) == kept.end()) kept.push_back(loan);
    }
    if (is_array && !kept.empty()) output.alias = kept.front().get();
  }

  nb::object result_object(size_t index) {
    const Type& type = function_.results[index];
    if (type.kind == Type::scalar) return from_scalar(*type.element.known, result(index));
    const Output& output = outputs_[index];
    for (const std::shared_ptr<Loan>& loan : output.value->loans) loan->tensor.memory->keep();
    if (type.kind == Type::opaque) return type.codec.attr("decode")(Handle{output.value});

    void* array = output.value->pointer;
    Tensor tensor;
    tensor.data = type.values_raw(library_.context(), array);
    tensor.element = type.element;
    tensor.device = engine_->device;
    tensor.engine = engine_;
    tensor.rank = type.rank;
    std::copy_n(type.shape(library_.context(), array), type.rank, tensor.shape.begin());
    tensor.make_row_major();
    if (output.alias != nullptr) {
      // Straight to the memory's owner, so that feeding a result back in builds no chain.
      tensor.memory = output.alias->tensor.memory;
      tensor.read_only = output.alias->tensor.read_only;
      return nb::cast(Array(std::move(tensor)));
    }
    static constexpr int kUncounted = 0;  // a literal in the program
    const int* holders = library_.binding().count_of(array);
    tensor.memory = output.value;
    return nb::cast(Array(std::move(tensor), holders != nullptr ? holders : &kUncounted));
  }

  const Function& function_;
  Library& library_;
  std::shared_ptr<Engine> engine_;
  std::array<std::byte, 1024> room_;
  std::pmr::monotonic_buffer_resource arena_{room_.data(), room_.size()};
  std::pmr::vector<Word> words_;  // the C function's arguments, then the results that they point to
  std::pmr::vector<ArrayArgument> arrays_{&arena_};
  std::pmr::vector<std::shared_ptr<Memory>> sources_{&arena_};
  std::pmr::vector<std::shared_ptr<Loan>> loans_{&arena_};
  std::pmr::vector<const Loan*> overwritten_{&arena_};
  std::pmr::vector<std::shared_ptr<Value>> opaques_{&arena_};
  std::pmr::vector<Output> outputs_{&arena_};
};

}  // namespace

Type Type::of_scalar(const std::string& name) {
  Type type;
  type.name = name;
  type.element = Element::named(name);
  return type;
}

Type Type::of_array(const Library& library, const std::string& name, const std::string& element, int rank,
                    const ArraySymbols& symbols) {
  if (rank < 1 || rank > FUTHARK_RT_MAX_RANK)
    throw Failure(PyExc_ValueError,
                  name + " has more than " + std::to_string(FUTHARK_RT_MAX_RANK) + " dimensions");
  const auto find = [&]<class Pointer>(Pointer& pointer, const char* operation) {
    pointer = library.symbol<Pointer>(symbols.at(operation));
  };
  Type type = of_scalar(element);
  type.kind = array;
  type.name = name;
  type.rank = rank;
  find(type.free, "free");
  find(type.new_raw, "new_raw");
  find(type.values_raw, "values_raw");
  find(type.shape, "shape");
  std::vector<ffi_type*> parameters(2, &ffi_type_pointer);
  parameters.insert(parameters.end(), static_cast<size_t>(rank), &ffi_type_sint64);
  type.new_raw_signature = std::make_shared<Signature>(&ffi_type_pointer, std::move(parameters));
  return type;
}

void* Type::wrap(const Library& library, const Tensor& dense, int& references) const {
  const futhark_context* context = library.context();
  std::array<const void*, 2 + FUTHARK_RT_MAX_RANK> addresses;  // NOLINT: only the first are used
  addresses[0] = &context;
  addresses[1] = &dense.data;
  for (int i = 0; i < rank; ++i) addresses[2 + i] = &dense.shape[i];
  auto* made =
      reinterpret_cast<void*>(new_raw_signature->call(new_raw, const_cast<void**>(addresses.data())));
  if (made != nullptr) library.binding().count_in(made, &references, dense.bytes());
  return made;
}

nb::object Function::call(nb::handle arguments) const {
  const auto prefix = [&] { return name.empty() ? name : name + "(): "; };
  const Tidying tidying{library->turns()};
  Call call(*this);
  for (size_t i = 0; i < parameters.size(); ++i)
    about([&] { return prefix() + parameters[i].label; },
          [&] { call.take(i, PyTuple_GetItem(arguments.ptr(), static_cast<Py_ssize_t>(i))); });
  try {
    without_gil([&] { call.run(); });
  } catch (const Failure& failure) {
    const bool is_about_shapes = failure.type() == PyExc_ValueError;
    throw Failure(failure.type(), prefix() + failure.what() + (is_about_shapes ? call.shapes() : ""));
  }
  return call.results();
}

}  // namespace futhark_rt::python
