// All that a redistribution asks of MPI. The C library answers with MPI's own calls and Python with mpi4py's,
// so nothing else in this folder depends on which MPI there is, or on there being one.
//
// The plans over a communicator share one duplicate of it, and each has tags of its own. So freeing a plan is
// nothing collective, and MPI's few communicators do not bound the number of plans.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace futhark_rt::mpi {

enum class Tag {
  piece,
  request,
  verdict,
  sender_offer,
  receiver_reply,
  receiver_offer,
  sender_reply,
  farewell,
  count
};

// It must stay where it is while in flight.
struct Message {
  enum class Kind {
    receive,
    send,           // of the plan's own host memory, which can be left to MPI for good
    borrowed_send,  // of any other; the receive for it has been posted already
  };

  Kind kind = Kind::receive;
  int peer = 0;
  Tag tag = Tag::piece;
  void* data = nullptr;
  int bytes = 0;  // a finished receive leaves the number that came
  bool in_flight = false;
};

// A failure throws.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // Ranks that give the same name try to share memory.
  virtual std::string machine() const = 0;
  virtual bool takes_cuda_memory() const = 0;
  // Throws unless this thread may call MPI now.
  virtual void check_caller() const = 0;

  // Collective. `all` receives `bytes` from each rank.
  virtual void all_gather(const void* mine, void* all, int bytes) = 0;

  virtual void post(Message& message) = 0;
  // Clears `in_flight` of the messages that have finished, without blocking.
  virtual void poll() = 0;
  // A rank whose message with this tag is waiting to be received.
  virtual std::optional<int> probe(Tag tag) = 0;

  std::span<Message* const> in_flight() const { return in_flight_; }
  // These take an index into in_flight(). A cancelled receive stays there until it has been polled. A
  // forgotten send leaves at once, though MPI may yet read its data.
  virtual void cancel(size_t index) = 0;
  virtual void forget(size_t index) = 0;

 protected:
  // `requests` has MPI's request for each message in flight.
  template <class Request>
  void remember(std::vector<Request>& requests, Request request, Message& message) {
    requests.push_back(std::move(request));
    in_flight_.push_back(&message);
    message.in_flight = true;
  }

  template <class Request>
  void drop_finished(std::vector<Request>& requests) {
    size_t kept = 0;
    for (size_t index = 0; index < in_flight_.size(); ++index) {
      if (!in_flight_[index]->in_flight) continue;
      std::swap(requests[kept], requests[index]);
      in_flight_[kept++] = in_flight_[index];
    }
    requests.resize(kept);
    in_flight_.resize(kept);
  }

 private:
  std::vector<Message*> in_flight_;
};

}  // namespace futhark_rt::mpi
