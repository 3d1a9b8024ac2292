// The native half of futhark_rt.mpi: the library's planner and runner, talking through mpi4py.
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include "copy.hpp"
#include "mpi/exchange.hpp"
#include "mpi_transport.hpp"

namespace futhark_rt::python {
namespace {

// Between these, a waiting rank lets Python handle its signals.
constexpr std::chrono::milliseconds kSignalInterval{20};

template <class Work>
void raising_without_gil(const Work& work) {
  try {
    without_gil(work);
  } catch (const Exception& error) {
    if (error.status() == FUTHARK_RT_INVALID_ARGUMENT) throw Failure(PyExc_ValueError, error.what());
    throw Failure(error.status() == FUTHARK_RT_OUT_OF_MEMORY ? PyExc_MemoryError : error_type, error.what());
  }
}

std::vector<int64_t> integers_of(nb::handle sequence) {
  std::vector<int64_t> values;
  for (const nb::handle item : sequence) values.push_back(nb::cast<int64_t>(item));
  return values;
}

// A dst or a src.
struct Operand {
  nb::object object;
  Tensor tensor;
  std::optional<TensorView> view{};
};

using Operands = std::array<std::shared_ptr<Operand>, 2>;  // null for none
constexpr std::array kOperandNames{"dst", "src"};
constexpr size_t kDst = 0;
constexpr size_t kSrc = 1;

std::shared_ptr<Operand> operand_of(size_t which, nb::handle object) {
  if (object.is_none()) return nullptr;
  std::string name = kOperandNames[which];
  auto operand = std::make_shared<Operand>(
      Operand{nb::borrow(object), about([&] { return name; }, [&] { return tensor_of(object); })});
  const Tensor& tensor = operand->tensor;
  const auto refuse = [&](const char* cause) { throw Failure(PyExc_ValueError, name + cause); };
  if (tensor.device.kind == Device::opencl) refuse(" is on OpenCL, which only C and C++ can redistribute");
  if (tensor.element.bytes == 0 || unit_of(tensor) != tensor.element.bytes)
    refuse(": its strides are not multiples of its element size");
  if (which == kDst && tensor.read_only) refuse(" is read-only");
  if (tensor.element.fields && tensor.rank == FUTHARK_RT_MAX_RANK) refuse(" has too many dimensions");
  tensor.memory->keep();
  return operand;
}

class DistributedPlan {
 public:
  // `arguments` is called inside the first collective step, so whatever is wrong on one rank is raised on
  // all.
  DistributedPlan(nb::handle channel, nb::handle arguments) {
    std::unique_ptr<mpi::Transport> transport = transport_over(channel);
    std::exception_ptr interrupt;
    const auto make_request = [&] {
      const nb::gil_scoped_acquire gil;
      try {
        return request_from(arguments());
      } catch (const nb::python_error& error) {
        if (error.matches(PyExc_Exception)) mpi::refuse("{}", nb::str(error.value()).c_str());
        interrupt = std::current_exception();
        mpi::refuse("it was interrupted");
      } catch (const Failure& failure) {
        if (failure.type() == error_type) throw;
        mpi::refuse("{}", failure.what());
      }
    };
    try {
      raising_without_gil([&] { exchange_.emplace(std::move(transport), make_request); });
    } catch (const Failure&) {
      if (interrupt) std::rethrow_exception(interrupt);
      throw;
    }
    description_ = exchange_->describe();
  }
  DistributedPlan(const DistributedPlan&) = delete;
  ~DistributedPlan() {
    const nb::error_scope pending;
    if (!abandon() &&
        PyErr_WarnEx(PyExc_RuntimeWarning, "a redistribution was dropped before its run ended", 1) < 0)
      PyErr_WriteUnraisable(nullptr);
  }

  // None stands for the planned array.
  void start(nb::handle dst, nb::handle src) {
    Operands chosen;
    std::array<std::optional<Stream>, 2> streams;
    std::array<const futhark_rt_view*, 2> others{};
    try {
      for (const size_t which : {kDst, kSrc}) {
        const nb::handle other = which == kDst ? dst : src;
        chosen[which] = other.is_none() ? planned_[which] : like_planned(which, other);
        if (!other.is_none()) others[which] = &chosen[which]->view->view;
        if (chosen[which])
          streams[which] = other.is_none() ? revisit(*chosen[which]) : chosen[which]->tensor.stream;
      }
      without_gil([&] {
        for (const size_t which : {kDst, kSrc})
          if (streams[which]) engine_->wait_for(*streams[which]);
      });
    } catch (const std::exception& error) {
      const auto* raised = dynamic_cast<const nb::python_error*>(&error);
      if (raised == nullptr || raised->matches(PyExc_Exception))
        exclusively([](mpi::Exchange& exchange) { exchange.sit_out(); });
      throw;
    }
    exclusively([&](mpi::Exchange& exchange) {
      exchange.start(others[kDst], others[kSrc]);
      running_.swap(chosen);
    });
    was_interrupted_ = false;
  }

  bool test() { return wait_until(mpi::Exchange::Clock::time_point::min()); }

  // A handler may raise, or close the plan, so it runs with nothing locked.
  void wait() {
    while (!wait_until(mpi::Exchange::Clock::now() + kSignalInterval))
      if (PyErr_CheckSignals() != 0) {
        was_interrupted_ = true;
        throw nb::python_error();
      }
  }

  void close(bool is_failing) {
    try {
      if (!is_failing && !was_interrupted_) wait();
    } catch (...) {
      abandon();
      throw;
    }
    abandon();
  }

  std::string describe() const { return description_; }

 private:
  template <class Work>
  void exclusively(const Work& work) {
    raising_without_gil([&] {
      const std::lock_guard lock(mutex_);
      if (!exchange_) mpi::refuse("the plan is closed");
      work(*exchange_);
    });
  }

  bool wait_until(mpi::Exchange::Clock::time_point deadline) {
    Operands released;  // with the GIL
    bool has_ended = false;
    exclusively([&](mpi::Exchange& exchange) {
      has_ended = exchange.wait(deadline);
      if (has_ended) running_.swap(released);
    });
    return has_ended;
  }

  // Says whether no run was cut short.
  bool abandon() noexcept {
    auto released = std::make_unique<Operands>();
    bool has_ended = true;
    without_gil([&] {
      const std::lock_guard lock(mutex_);
      if (!exchange_) return;
      has_ended = exchange_->abandon();
      running_.swap(*released);
      if (exchange_->is_stuck()) std::ignore = released.release();
      exchange_.reset();
    });
    planned_ = {};
    return has_ended;
  }

  // Checks that a planned array is still there, and finds the stream that its library uses now.
  static std::optional<Stream> revisit(const Operand& planned) {
    planned.tensor.memory->check();
    return planned.tensor.on_device() ? tensor_of(planned.object).stream : std::nullopt;
  }

  // The exchange checks the shape and the strides.
  std::shared_ptr<Operand> like_planned(size_t which, nb::handle object) const {
    const char* name = kOperandNames[which];
    const std::shared_ptr<Operand> planned = planned_[which];
    if (!planned)
      throw Failure(PyExc_ValueError,
                    fmt::format("{0} is given, and the plan was made with no {0} on this rank", name));
    std::shared_ptr<Operand> other = operand_of(which, object);
    const Tensor& tensor = other->tensor;
    if (tensor.element != planned->tensor.element || tensor.device != planned->tensor.device)
      throw Failure(
          PyExc_ValueError,
          fmt::format("{} is {} on {}, and the plan was made for {} on {}", name, tensor.element.name(),
                      tensor.device.name(), planned->tensor.element.name(), planned->tensor.device.name()));
    other->view.emplace(*engine_, tensor, tensor.element.bytes);
    return other;
  }

  // (dst, dst_origin, src, src_origin, periods, memory_limit, messages_only), with the numbers checked.
  mpi::Request request_from(const nb::object& arguments) {
    planned_ = {operand_of(kDst, arguments[0]), operand_of(kSrc, arguments[2])};
    const Device dst = planned_[kDst] ? planned_[kDst]->tensor.device : Device{};
    const Device src = planned_[kSrc] ? planned_[kSrc]->tensor.device : Device{};
    if (dst.kind != Device::host && src.kind != Device::host && dst != src)
      mpi::refuse("dst is on {}, and src on {}", dst.name(), src.name());
    engine_ = own_engine(dst.kind != Device::host ? dst : src);
    mpi::Request request{engine_->context, part_from(kDst, arguments[1]), part_from(kSrc, arguments[3]), {}};
    if (!arguments[4].is_none()) request.periods = integers_of(arguments[4]);
    request.memory_limit = nb::cast<int64_t>(arguments[5]);
    request.messages_only = nb::cast<bool>(arguments[6]);
    return request;
  }

  std::optional<mpi::LocalPart> part_from(size_t which, nb::handle origin) {
    if (!planned_[which]) return std::nullopt;
    const Element& element = planned_[which]->tensor.element;
    const TensorView& view = planned_[which]->view.emplace(*engine_, planned_[which]->tensor, element.bytes);
    mpi::LocalPart part{{view.view, element.type()}, integers_of(origin), element.name()};
    if (!element.fields) return part;
    part.fields.emplace();
    for (const Element::Span& span : *element.fields) part.fields->push_back({span.offset, span.bytes});
    return part;
  }

  std::shared_ptr<Engine> engine_;
  Operands planned_;
  std::string description_;
  bool was_interrupted_ = false;  // the latest run

  std::mutex mutex_;  // for those below, which need no GIL
  Operands running_;
  std::optional<mpi::Exchange> exchange_;
};

nb::ndarray<nb::numpy, uint8_t> window_bytes(size_t bytes) {
  using Owner = std::shared_ptr<mpi::Window>;
  Owner window;
  raising_without_gil([&] { window = mpi::Window::create(bytes); });
  const nb::capsule owner(new Owner(window), [](void* held) noexcept { delete static_cast<Owner*>(held); });
  return {window->data(), {bytes}, owner};
}

}  // namespace

void bind_mpi(nb::module_& module) {
  nb::class_<DistributedPlan>(module, "DistributedPlan")
      .def(nb::init<nb::handle, nb::handle>())
      .def("start", &DistributedPlan::start, nb::arg().none(), nb::arg().none())
      .def("close", &DistributedPlan::close)
      .def("test", &DistributedPlan::test)
      .def("wait", &DistributedPlan::wait)
      .def("describe", &DistributedPlan::describe);
  module.def("window_bytes", window_bytes);
}

}  // namespace futhark_rt::python
