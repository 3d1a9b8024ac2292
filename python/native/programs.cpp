// The classes from which futhark_rt._program builds a program out of its manifest.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "function.hpp"

namespace futhark_rt::python {
namespace {

using Text = const std::string&;

struct Loaded {
  std::shared_ptr<Library> library;
};

struct Callable {
  Function function;
  nb::object entry;  // what Python knows of it, if it is an entry point
};

ffi_type* ffi_type_of(const Type& type) {
  if (type.kind != Type::scalar) return &ffi_type_pointer;
  switch (type.element.type()) {
    case FUTHARK_RT_I8: return &ffi_type_sint8;
    case FUTHARK_RT_I16: return &ffi_type_sint16;
    case FUTHARK_RT_I32: return &ffi_type_sint32;
    case FUTHARK_RT_I64: return &ffi_type_sint64;
    case FUTHARK_RT_BOOL:
    case FUTHARK_RT_U8: return &ffi_type_uint8;
    case FUTHARK_RT_F16:
    case FUTHARK_RT_U16: return &ffi_type_uint16;
    case FUTHARK_RT_U32: return &ffi_type_uint32;
    case FUTHARK_RT_F32: return &ffi_type_float;
    case FUTHARK_RT_F64: return &ffi_type_double;
    default: return &ffi_type_uint64;
  }
}

Type array_type_in(const Loaded& loaded, Text name, Text element, int rank, const ArraySymbols& symbols) {
  return Type::of_array(*loaded.library, name, element, rank, symbols);
}

Type opaque_type_in(const Loaded& loaded, Text name, Text free, nb::object codec) {
  Type type;
  type.kind = Type::opaque;
  type.name = name;
  type.free = loaded.library->symbol<Library::Free>(free);
  type.codec = std::move(codec);
  return type;
}

nb::object function_in(const Loaded& loaded, Text name, Text symbol, const std::vector<Type>& results,
                       const std::vector<std::tuple<std::string, Type, bool>>& inputs, nb::object entry) {
  std::vector<Parameter> parameters;
  std::vector<ffi_type*> types(1 + results.size(), &ffi_type_pointer);
  for (const auto& [label, type, consumed] : inputs) {
    parameters.push_back({label, type, consumed});
    types.push_back(ffi_type_of(type));
  }
  Function function{loaded.library,
                    name,
                    loaded.library->symbol<void (*)()>(symbol),
                    results,
                    std::move(parameters),
                    std::make_unique<Signature>(&ffi_type_sint32, std::move(types))};
  return nb::cast(Callable{std::move(function), std::move(entry)});
}

PyObject* call_function(PyObject* self, PyObject* arguments, PyObject* keywords) {
  try {
    const auto& [function, entry] = nb::cast<const Callable&>(nb::handle(self));
    if (keywords != nullptr && PyDict_Size(keywords) != 0)
      return entry.attr("call")(nb::handle(self), nb::handle(arguments), nb::handle(keywords))
          .release()
          .ptr();
    const auto given = static_cast<size_t>(PyTuple_Size(arguments));
    if (const size_t wanted = function.parameters.size(); given != wanted)
      throw Failure(PyExc_TypeError, function.name + "() takes " + std::to_string(wanted) +
                                         (wanted == 1 ? " argument, got " : " arguments, got ") +
                                         std::to_string(given));
    return function.call(arguments).release().ptr();
  } catch (...) {
    raise_current();
    return nullptr;
  }
}

int variant_of(const Handle& handle, Text symbol) {
  const Value& value = *handle.value;
  return value.library->symbol<int (*)(futhark_context*, void*)>(symbol)(value.library->context(),
                                                                         value.pointer);
}

std::vector<int64_t> extents_of(const Handle& handle, Text symbol, size_t rank) {
  const Value& value = *handle.value;
  const int64_t* shape =
      value.library->symbol<Library::Shape>(symbol)(value.library->context(), value.pointer);
  return {shape, shape + rank};
}

nb::bytes store_value(const Handle& handle, Text symbol) {
  Library& library = *handle.value->library;
  const auto store = library.symbol<int (*)(futhark_context*, const void*, void**, size_t*)>(symbol);
  for (const std::shared_ptr<Loan>& loan : handle.value->loans) loan->tensor.memory->check();
  size_t size = 0;
  store(library.context(), handle.value->pointer, nullptr, &size);
  nb::bytes stored(static_cast<const void*>(nullptr), size);
  void* data = const_cast<char*>(stored.c_str());
  library.run([&] { return store(library.context(), handle.value->pointer, &data, &size); });
  return stored;
}

Handle restore_value(const Loaded& loaded, const Type& type, Text symbol, const nb::bytes& stored) {
  Library& library = *loaded.library;
  const auto restore = library.symbol<void* (*)(futhark_context*, const void*)>(symbol);
  const char* data = stored.c_str();
  Handle handle{std::make_shared<Value>(loaded.library, type.free)};
  library.run([&] {
    handle.value->pointer = restore(library.context(), data);
    return handle.value->pointer == nullptr ? 1 : 0;
  });
  return handle;
}

void clear_caches_of(const Loaded& loaded) {
  loaded.library->run([&] { return loaded.library->clear_caches(); });
}

// Says whether events were kept before.
bool keep_events_of(const Loaded& loaded, bool keeps) {
  Library& library = *loaded.library;
  const auto look_again = library.symbol<void (*)(futhark_context*)>("futhark_context_unpause_profiling");
  bool before = false;
  library.run([&] {
    before = library.binding().calls.keep_events(library.engine().context, static_cast<int>(keeps)) != 0;
    look_again(library.context());
    return 0;
  });
  return before;
}

nb::bytes report_of(const Loaded& loaded) {
  Library& library = *loaded.library;
  const auto report = library.symbol<char* (*)(futhark_context*)>("futhark_context_report");
  std::unique_ptr<char, void (*)(void*)> text(nullptr, std::free);
  library.run([&] {
    text.reset(report(library.context()));
    return text ? 0 : 1;
  });
  return nb::bytes(text.get());
}

}  // namespace

void bind_programs(nb::module_& module) {
  nb::class_<Type>(module, "Type").def_static("scalar", Type::of_scalar);
  nb::class_<Handle>(module, "Handle")
      .def("variant", variant_of)
      .def("shape", extents_of)
      .def("store", store_value);

  static std::array<PyType_Slot, 2> slots{{{Py_tp_call, reinterpret_cast<void*>(call_function)}, {}}};
  nb::class_<Callable>(module, "Function", nb::type_slots(slots.data()), nb::is_final())
      .def_ro("_entry", &Callable::entry);
  nb::class_<Donation>(module, "Donation", nb::is_final())
      .def(nb::init<nb::object>(), nb::arg().none())
      .def_ro("value", &Donation::value);

  nb::class_<Loaded>(module, "Library")
      .def("__init__",
           [](Loaded* self, const nb::bytes& path, const Library::Settings& settings,
              const Library::Params& params) {
             const std::string file = path.c_str();
             std::shared_ptr<Library> library;
             without_gil([&] { library = std::make_shared<Library>(file, settings, params); });
             new (self) Loaded{std::move(library)};
           })
      .def_prop_ro("backend", [](const Loaded& loaded) { return loaded.library->binding().backend; })
      .def("clear_caches", clear_caches_of)
      .def("keep_events", keep_events_of)
      .def("report", report_of)
      .def("array_type", array_type_in)
      .def("opaque_type", opaque_type_in)
      .def("function", function_in)
      .def("restore", restore_value);
}

}  // namespace futhark_rt::python
