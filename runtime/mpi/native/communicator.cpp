#include "mpi/native/communicator.hpp"

#include <thread>
#include <utility>

#include "mpi/agreement.hpp"

// Open MPI and MPICH both have this if they are recent enough to be asked.
extern "C" __attribute__((weak, visibility("default"))) int MPIX_Query_cuda_support();

namespace futhark_rt::mpi {
namespace {

constexpr int kTagsPerPlan = static_cast<int>(Tag::count);

void check_mpi(int code, std::string_view call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw Exception(FUTHARK_RT_FAILED, fmt::format("{}: {}", call, text.data()));
}

// Why this thread may not call MPI now, or null.
const char* obstacle_to_calling() {
  int initialised = 0;
  int finalised = 0;
  MPI_Initialized(&initialised);
  MPI_Finalized(&finalised);
  if (initialised == 0 || finalised != 0) return "MPI has not been initialised, or has been finalised";
  int level = 0;
  int is_main = 0;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  if (level >= MPI_THREAD_SERIALIZED || is_main != 0) return nullptr;
  return "only the thread that initialised MPI may use a plan; ask MPI_Init_thread for MPI_THREAD_SERIALIZED "
         "or "
         "more";
}

void check_may_call() {
  if (const char* obstacle = obstacle_to_calling()) refuse("{}", obstacle);
}

// MPICH's own waits keep the core, which is very slow if there are more ranks than cores.
void yield_until_done(MPI_Request request) {
  for (int is_done = 0;; std::this_thread::yield()) {
    check_mpi(MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), "MPI_Test");
    if (is_done != 0) return;
  }
}

// The duplicate that the plans over a communicator share. It lasts as long as the original or any of them.
struct Channel {
  explicit Channel(MPI_Comm parent) {
    // A failure goes to the parent's handler, which by default aborts the job.
    MPI_Errhandler handler{};
    check_mpi(MPI_Comm_get_errhandler(parent, &handler), "MPI_Comm_get_errhandler");
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    const int code = MPI_Comm_dup(parent, &communicator);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Errhandler_free(&handler);
    check_mpi(code, "MPI_Comm_dup");
  }
  Channel(const Channel&) = delete;
  ~Channel() {
    if (obstacle_to_calling() == nullptr) MPI_Comm_free(&communicator);
  }

  MPI_Comm communicator = MPI_COMM_NULL;
  int next_tag = 0;
};

using SharedChannel = std::shared_ptr<Channel>;

template <class Value>
Value* attribute_of(MPI_Comm communicator, int key) {
  Value* value = nullptr;
  int is_set = 0;
  check_mpi(MPI_Comm_get_attr(communicator, key, static_cast<void*>(&value), &is_set), "MPI_Comm_get_attr");
  return is_set != 0 ? value : nullptr;
}

// One with tags left. None is used twice, as a plan that was given up may have left messages behind.
SharedChannel channel_of(MPI_Comm parent) {
  static const int key = [] {
    const auto drop = [](MPI_Comm, int, void* channel, void*) {
      delete static_cast<SharedChannel*>(channel);
      return MPI_SUCCESS;
    };
    int made = 0;
    check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, drop, &made, nullptr), "MPI_Comm_create_keyval");
    return made;
  }();
  const SharedChannel* known = attribute_of<SharedChannel>(parent, key);
  if (known != nullptr && (*known)->next_tag <= *attribute_of<int>(MPI_COMM_WORLD, MPI_TAG_UB) - kTagsPerPlan)
    return *known;
  auto made = std::make_unique<SharedChannel>(std::make_shared<Channel>(parent));
  check_mpi(MPI_Comm_set_attr(parent, key, made.get()), "MPI_Comm_set_attr");
  return *made.release();
}

class Communicator final : public Transport {
 public:
  explicit Communicator(MPI_Comm parent)
      : channel_(channel_of(parent)),
        communicator_(channel_->communicator),
        first_tag_(std::exchange(channel_->next_tag, channel_->next_tag + kTagsPerPlan)) {
    MPI_Comm_rank(communicator_, &rank_);
    MPI_Comm_size(communicator_, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::string machine() const override {
    std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
    int length = 0;
    MPI_Get_processor_name(name.data(), &length);
    return name.data();
  }
  bool takes_cuda_memory() const override {
    return MPIX_Query_cuda_support != nullptr && MPIX_Query_cuda_support() == 1;
  }
  void check_caller() const override { check_may_call(); }

  void all_gather(const void* mine, void* all, int bytes) override {
    MPI_Request request{};
    check_mpi(MPI_Iallgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, communicator_, &request),
              "MPI_Iallgather");
    yield_until_done(request);
  }

  void post(Message& message) override {
    const int tag = number_of(message.tag);
    MPI_Request request{};
    if (message.kind == Message::Kind::receive) {
      check_mpi(MPI_Irecv(message.data, message.bytes, MPI_BYTE, message.peer, tag, communicator_, &request),
                "MPI_Irecv");
    } else {
      check_mpi(MPI_Isend(message.data, message.bytes, MPI_BYTE, message.peer, tag, communicator_, &request),
                "MPI_Isend");
    }
    remember(requests_, request, message);
  }

  void poll() override {
    if (requests_.empty()) return;
    finished_.resize(requests_.size());
    statuses_.resize(requests_.size());
    int count = 0;
    const int code = MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &count,
                                  finished_.data(), statuses_.data());
    for (int i = 0; i < count; ++i) {
      Message& message = *in_flight()[static_cast<size_t>(finished_[static_cast<size_t>(i)])];
      if (message.kind == Message::Kind::receive)
        MPI_Get_count(&statuses_[static_cast<size_t>(i)], MPI_BYTE, &message.bytes);
      message.in_flight = false;
    }
    if (count > 0) drop_finished(requests_);
    check_mpi(code, "MPI_Testsome");
  }

  std::optional<int> probe(Tag tag) override {
    int is_waiting = 0;
    MPI_Status status{};
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, number_of(tag), communicator_, &is_waiting, &status), "MPI_Iprobe");
    return is_waiting != 0 ? std::optional(status.MPI_SOURCE) : std::nullopt;
  }

  void cancel(size_t index) override { check_mpi(MPI_Cancel(&requests_[index]), "MPI_Cancel"); }

  void forget(size_t index) override {
    check_mpi(MPI_Request_free(&requests_[index]), "MPI_Request_free");
    in_flight()[index]->in_flight = false;
    drop_finished(requests_);
  }

 private:
  int number_of(Tag tag) const { return first_tag_ + static_cast<int>(tag); }

  SharedChannel channel_;
  MPI_Comm communicator_;
  int first_tag_;
  int rank_ = 0;
  int size_ = 0;
  std::vector<MPI_Request> requests_;
  std::vector<int> finished_;
  std::vector<MPI_Status> statuses_;
};

}  // namespace

std::unique_ptr<Transport> transport_over(MPI_Comm communicator) {
  check_may_call();
  if (communicator == MPI_COMM_NULL) refuse("comm is MPI_COMM_NULL");
  int joins_two_groups = 0;
  check_mpi(MPI_Comm_test_inter(communicator, &joins_two_groups), "MPI_Comm_test_inter");
  if (joins_two_groups != 0) refuse("comm is an intercommunicator");
  return std::make_unique<Communicator>(communicator);
}

}  // namespace futhark_rt::mpi
