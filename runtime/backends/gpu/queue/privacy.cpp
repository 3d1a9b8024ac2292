#include "backends/gpu/queue/privacy.hpp"

#include "backends/gpu/queue/sole_user.hpp"

namespace futhark_rt::core {

void Privacy::note_launch(bool by_program) {
  program_thread_ = by_program && open_spans_ > 0 ? std::this_thread::get_id() : std::thread::id();
  is_sole_user_ = may_replay_ && !by_program && !lent_ && !shared_ && is_sole_user_of_cuda();
}

Queue::Liberties Privacy::liberties() {
  if (lent_) return {};
  const bool unseen = program_thread_ == std::this_thread::get_id() || (is_sole_user_ && !shared_);
  return {
      .hold_back = may_replay_ && unseen, .poll = !shared_, .keep_arguments = adapts_ && is_within_program()};
}

}  // namespace futhark_rt::core
