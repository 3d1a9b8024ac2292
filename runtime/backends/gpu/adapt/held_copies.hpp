// Holds back transpositions until the next launch. If that can read their sources instead, it is held too.
// And if their results are then freed before anything else is queued, nobody can have seen them, and they are
// never made.
//
// Not thread-safe, but for is_open() and awaits_frees().
#pragma once

#include <atomic>

#include "backends/gpu/adapt/step_chain.hpp"
#include "backends/gpu/queue/batch.hpp"

namespace futhark_rt::core::adapt {

class HeldCopies {
 public:
  using Route = std::function<void(const Copy&)>;

  HeldCopies(const Allocations& allocations, Route route)
      : allocations_(allocations), route_(std::move(route)) {}

  // Whether a kernel might gain from reading the source of this copy.
  bool suits(const Copy& copy) const;
  // Takes one that suits, unless it must follow what is held.
  bool add(const Copy& copy);

  // Of the copies that the launch could do without. Empty if there are none.
  std::optional<Folding> folding_for(const Traits& traits, const futhark_rt_launch_desc& launch);
  // Holds the launch that the last `folding` is for. `queue` gets either `folded`, or the copies and then
  // `usual`.
  void hold(Kernel& kernel, const futhark_rt_launch_desc& launch, Folding folding, Variant& folded,
            Variant* usual, StepChain::Launch queue);
  void note_free(Handle block);
  // Queues all that is held. Even if that throws, nothing is held afterwards.
  void close();

  bool is_open() const { return state_.load(std::memory_order_acquire) != State::closed; }
  bool awaits_frees() const { return state_.load(std::memory_order_acquire) == State::awaits_frees; }

 private:
  enum class State { closed, awaits_launch, awaits_frees };
  struct Held {
    lmad::Plan plan;
    Place dst;
    Place src;
    const char* provenance;
    bool is_folded = false;
    bool is_freed = false;
  };

  Handle block_of(Handle memory) const { return allocations_.start_of(memory); }
  // The one argument that leads to the result of the copy, if the launch writes neither that nor the source.
  std::optional<size_t> reader_of(const Held& copy, const Traits& traits,
                                  const futhark_rt_launch_desc& launch) const;
  void queue(bool is_folded);

  const Allocations& allocations_;
  const Route route_;
  std::atomic<State> state_ = State::closed;
  std::vector<Held> copies_;
  Batch launch_;
  const char* provenance_ = nullptr;
  Variant* folded_ = nullptr;
  Variant* usual_ = nullptr;
  StepChain::Launch queue_;
};

}  // namespace futhark_rt::core::adapt
