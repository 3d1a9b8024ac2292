// The background compiler. It reads an order from standard input, detaches itself, and puts the variants in
// the kernel cache. Nobody waits for it, and nobody needs it to succeed.
#include <fcntl.h>
#include <fmt/ranges.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "backends/gpu/adapt/compiler_process.hpp"
#include "core/files.hpp"

using namespace futhark_rt;
using namespace futhark_rt::core;

namespace {

constexpr unsigned kMaxSecondsInLine = 120;
constexpr unsigned kMaxSecondsPerShare = 300;
constexpr int kMinWorkersToSplit = 6;
constexpr size_t kMaxBytes = size_t{1} << 30;

// Lets go of the caller's files, terminal and signals. Returns only in a process that the caller cannot wait
// for.
void detach() {
  closefrom(STDERR_FILENO + 1);
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  if (fork() != 0) _exit(0);
  setsid();
  prctl(PR_SET_NAME, "futhark-rt-jit");
  setpriority(PRIO_PROCESS, 0, 19);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (const int number : {SIGALRM, SIGCHLD, SIGTERM}) std::signal(number, SIG_DFL);
}

int workers_for(const adapt::Order& order) {
  // An OpenCL compiler needs a context, which takes memory on the device.
  const int most = order.dialect == lmad::Dialect::opencl ? 4 : 16;
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? std::clamp(CPU_COUNT(&cpus) - 1, 1, most) : 1;
}

// Compiles each share of recipes in a process of its own, so that a compiler's crash loses only that share.
class Workers {
 public:
  explicit Workers(const adapt::Order& order) : order_(order), count_(workers_for(order)) {}

  void compile(const adapt::Order::Item& item) {
    const auto shares = adapt::shares_of(order_, item, count_ >= kMinWorkersToSplit);
    const auto result = std::make_shared<Result>(order_.place_of(item), shares.size());
    for (size_t index = 0; index < shares.size(); ++index) {
      if (std::ssize(running_) == count_) wait_for_one();
      const int output = memfd_create("variants", 0);
      const pid_t worker = output >= 0 ? fork() : -1;
      if (worker == 0) work(item, shares[index], output);
      if (worker > 0) running_.emplace(worker, Job{result, index, output});
    }
  }

  void wait_for_all() {
    while (!running_.empty()) wait_for_one();
  }

 private:
  struct Result {
    Result(KernelCache its_place, size_t count)
        : place(std::move(its_place)), shares(count), missing(count) {}
    KernelCache place;
    std::vector<std::string> shares;
    size_t missing;
  };
  struct Job {
    std::shared_ptr<Result> result;
    size_t share;
    int output;
  };

  [[noreturn]] void work(const adapt::Order::Item& item, const std::vector<adapt::Recipe>& recipes,
                         int output) {
    alarm(kMaxSecondsPerShare);
    Compiler compiler;
    best_effort([&] { compiler = open_compiler(order_.dialect, order_.compiler_target); });
    if (!compiler) _exit(1);
    std::string bytes;
    best_effort([&] { bytes = build_variants(order_, item, recipes, compiler).encode(); });
    _exit(write(output, bytes.data(), bytes.size()) == std::ssize(bytes) ? 0 : 1);
  }

  // A share that does not build is stored as empty, so that it is not ordered again. One that was stopped
  // from outside, or found no compiler, leaves its item to a later order.
  void wait_for_one() {
    int status = 0;
    const auto done = running_.extract(wait(&status));
    if (done.empty()) return running_.clear();
    const auto& [result, share, output] = done.mapped();
    const bool has_crashed =
        WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL && WTERMSIG(status) != SIGTERM;
    if (status == 0) result->shares[share] = read_file(fmt::format("/proc/self/fd/{}", output), kMaxBytes);
    close(output);
    if ((status == 0 || has_crashed) && --result->missing == 0 && std::filesystem::exists(order_.cache_dir))
      result->place.store(fmt::format("{}", fmt::join(result->shares, "")));
  }

  const adapt::Order& order_;
  const int count_;
  std::map<pid_t, Job> running_;
};

void run_order(const adapt::Order& order) {
  const int folder = open(order.cache_dir.c_str(), O_RDONLY);
  adapt::claim_program(folder, order);
  // One compiler at a time for each cache, however many programs are run.
  alarm(kMaxSecondsInLine);
  flock(folder, LOCK_EX);
  alarm(0);

  // Variants are in our cache, and would only crowd NVRTC's.
  if (order.dialect == lmad::Dialect::cuda)
    setenv("CUDA_CACHE_DISABLE", "1", 1);  // NOLINT(concurrency-mt-unsafe)
  Workers workers(order);
  for (const adapt::Order::Item& item : order.items) {
    if (!std::filesystem::exists(order.cache_dir)) break;  // its owner has cleared up
    if (!order.place_of(item).load()) workers.compile(item);
  }
  workers.wait_for_all();
}

}  // namespace

// This is the executable that the library's own definition holds.
std::string_view futhark_rt::core::adapt::compiler_executable() { return {}; }

int main() {
  detach();
  best_effort([] { run_order(adapt::Order::decode(read_file("/proc/self/fd/0", kMaxBytes))); });
  _exit(0);
}
