// A run calls mpi4py's compiled methods and nothing that is written in Python. So no signal handler can raise
// between the posting of a message and the note that it is in flight.
#include "mpi_transport.hpp"

#include <nanobind/stl/string.h>

#include <cstring>

#include "mpi/agreement.hpp"

namespace futhark_rt::python {
namespace {

class PythonTransport final : public mpi::Transport {
 public:
  explicit PythonTransport(nb::handle channel)
      : held_(std::in_place, channel, nb::module_::import_("mpi4py.MPI")),
        rank_(nb::cast<int>(held_->comm.attr("rank"))),
        size_(nb::cast<int>(held_->comm.attr("size"))),
        first_tag_(nb::cast<int>(channel.attr("take_tags")(static_cast<int>(mpi::Tag::count)))),
        machine_(nb::cast<std::string>(channel.attr("machine"))),
        takes_cuda_memory_(nb::cast<bool>(channel.attr("takes_cuda_memory"))),
        allows_any_thread_(nb::cast<bool>(channel.attr("allows_any_thread"))) {}

  ~PythonTransport() override {
    const nb::gil_scoped_acquire gil;
    held_.reset();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::string machine() const override { return machine_; }
  bool takes_cuda_memory() const override { return takes_cuda_memory_; }

  void check_caller() const override {
    const nb::gil_scoped_acquire gil;
    if (nb::cast<bool>(held_->is_finalized())) mpi::refuse("MPI has been finalised");
    if (!allows_any_thread_ && !nb::cast<bool>(held_->is_thread_main()))
      mpi::refuse("{}", nb::str(held_->channel.attr("WRONG_THREAD")).c_str());
  }

  void all_gather(const void* mine, void* all, int bytes) override {
    const nb::gil_scoped_acquire gil;
    try {
      const nb::bytes gathered(
          held_->channel.attr("all_gather")(nb::bytes(mine, static_cast<size_t>(bytes))));
      std::memcpy(all, gathered.data(), gathered.size());
    } catch (...) {
      held_->channel.attr("is_out_of_step") = true;
      held_->channel.inc_ref();  // MPI may yet write into its buffer
      throw;
    }
  }

  void post(mpi::Message& message) override {
    const nb::gil_scoped_acquire gil;
    const nb::object memory = held_->memory_at(reinterpret_cast<uintptr_t>(message.data), message.bytes);
    const nb::object& call = message.kind == mpi::Message::Kind::receive ? held_->receive : held_->send;
    remember(held_->requests, call(nb::make_tuple(memory, held_->byte), message.peer, number_of(message.tag)),
             message);
  }

  void poll() override {
    if (in_flight().empty()) return;
    const nb::gil_scoped_acquire gil;
    nb::list requests;
    for (const nb::object& request : held_->requests) requests.append(request);
    while (held_->statuses.size() < requests.size()) held_->statuses.append(held_->new_status());
    const nb::object finished = held_->test_some(requests, held_->statuses);
    if (finished.is_none()) return;
    for (size_t order = 0; const nb::handle index : finished) {
      mpi::Message& message = *in_flight()[nb::cast<size_t>(index)];
      if (message.kind == mpi::Message::Kind::receive)
        message.bytes = nb::cast<int>(held_->statuses[order].attr("Get_count")(held_->byte));
      message.in_flight = false;
      ++order;
    }
    drop_finished(held_->requests);
  }

  std::optional<int> probe(mpi::Tag tag) override {
    const nb::gil_scoped_acquire gil;
    const nb::object status = held_->new_status();
    if (!nb::cast<bool>(held_->comm.attr("Iprobe")(held_->any_source, number_of(tag), status)))
      return std::nullopt;
    return nb::cast<int>(status.attr("source"));
  }

  void cancel(size_t index) override {
    const nb::gil_scoped_acquire gil;
    held_->requests[index].attr("Cancel")();
  }

  void forget(size_t index) override {
    const nb::gil_scoped_acquire gil;
    held_->requests[index].attr("Free")();
    in_flight()[index]->in_flight = false;
    drop_finished(held_->requests);
  }

 private:
  // Looked up once, since a plan may be dropped after the modules have been emptied.
  struct Held {
    Held(nb::handle its_channel, nb::handle module) : channel(nb::borrow(its_channel)), mpi(module) {}

    nb::object channel;
    nb::handle mpi;
    nb::object comm = channel.attr("comm");
    nb::object send = comm.attr("Isend");
    nb::object receive = comm.attr("Irecv");
    nb::object test_some = mpi.attr("Request").attr("Testsome");
    nb::object memory_at = mpi.attr("memory").attr("fromaddress");
    nb::object new_status = mpi.attr("Status");
    nb::object is_finalized = mpi.attr("Is_finalized");
    nb::object is_thread_main = mpi.attr("Is_thread_main");
    nb::object byte = mpi.attr("BYTE");
    nb::object any_source = mpi.attr("ANY_SOURCE");
    nb::list statuses;
    std::vector<nb::object> requests;
  };

  int number_of(mpi::Tag tag) const { return first_tag_ + static_cast<int>(tag); }

  std::optional<Held> held_;
  int rank_;
  int size_;
  int first_tag_;
  std::string machine_;
  bool takes_cuda_memory_;
  bool allows_any_thread_;
};

}  // namespace

std::unique_ptr<mpi::Transport> transport_over(nb::handle channel) {
  return std::make_unique<PythonTransport>(channel);
}

}  // namespace futhark_rt::python
