// The background compiler. It reads an order from standard input, detaches itself, and puts the variants in
// the kernel cache. Nobody waits for it, and nobody needs it to succeed.
#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "backends/gpu/adapt/compiler_process.hpp"
#include "backends/gpu/adapt/shares.hpp"
#include "core/text.hpp"
#include "workers.hpp"

using namespace futhark_rt;
using namespace futhark_rt::core;

namespace {

constexpr unsigned kMaxSecondsInLine = 120;
constexpr size_t kMinWorkersToSplit = 6;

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

size_t workers_for(const adapt::Order& order) {
  // An OpenCL compiler needs a context, which takes memory on the device.
  const int most = order.dialect == lmad::Dialect::opencl ? 4 : 16;
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return 1;
  return static_cast<size_t>(std::clamp(CPU_COUNT(&cpus) - 1, 1, most));
}

// A request is a line with the number of an item and the recipes to build, and then the plain kernel's code
// if that had to be studied. Without recipes, it asks for that code, or for the kernel of shared launches.
class Jobs {
 public:
  explicit Jobs(const adapt::Order& order)
      : order_(order),
        rebuilder_(order.rebuilder()),
        workers_(order, workers_for(order), std::bind_front(&Jobs::serve, this)) {}

  void run() {
    std::map<std::string, std::vector<size_t>> by_kernel;
    for (size_t item = 0; item < order_.items.size(); ++item)
      if (!order_.place_of(order_.items[item]).load()) by_kernel[order_.items[item].kernel].push_back(item);
    for (const auto& [kernel, items] : by_kernel) {
      if (const adapt::Order::Item& item = order_.items[items[0]]; !item.members().empty()) {
        workers_.add(fmt::format("{}\n", items[0]),
                     [this, &item](const std::string& bytes) { order_.place_of(item).store(bytes); });
        continue;
      }
      const auto add_items = [this, &items = items](const std::string& plain) {
        for (const size_t item : items) add_item(item, plain);
      };
      rebuilder_->needs_study(kernel) ? workers_.add(fmt::format("{}\n", items[0]), add_items)
                                      : add_items("");
    }
    workers_.run_all();
  }

 private:
  // A share that does not build is stored as empty, so that it is not ordered again.
  void add_item(size_t number, const std::string& plain) {
    const adapt::Order::Item& item = order_.items[number];
    const auto shares = adapt::shares_of(order_, item, *rebuilder_, workers_.count() >= kMinWorkersToSplit);
    const auto results = std::make_shared<std::map<size_t, std::string>>();
    for (size_t index = 0; index < shares.size(); ++index) {
      std::string request = std::to_string(number);
      for (const adapt::Recipe* recipe : shares[index]) request.append(" ").append(recipe->name);
      workers_.add(request.append("\n").append(plain),
                   [this, &item, results, index, count = shares.size()](const std::string& bytes) {
                     (*results)[index] = bytes;
                     if (results->size() < count) return;
                     std::string all;
                     for (const auto& result : *results) all += result.second;
                     order_.place_of(item).store(all);
                   });
    }
  }

  // In a worker.
  std::string serve(std::string_view request, const Compiler& compiler) {
    const size_t end = request.find('\n');
    const std::vector<std::string_view> words = split(request.substr(0, end), " ");
    const adapt::Order::Item& item = order_.items.at(std::stoul(std::string(words.at(0))));
    if (!item.members().empty()) return rebuilder_->build_shared(item.members(), compiler).encode();
    if (words.size() == 1) {
      const AnnotatedCode code = rebuilder_->compile_plain(item.kernel, compiler);
      return code.ptx.substr(0, code.ptx.find('\0')) + '\0' + code.machine_code;
    }
    if (rebuilder_->needs_study(item.kernel)) {
      const std::string plain(request.substr(end + 1));
      const size_t ptx_bytes = plain.find('\0');
      rebuilder_->study(item.kernel, {"", plain.substr(0, ptx_bytes), plain.substr(ptx_bytes + 1)});
    }
    Rebuilder::Recipes recipes(words.size() - 1);
    std::transform(words.begin() + 1, words.end(), recipes.begin(), passes::gpu::find_recipe);
    const auto known = known_by(item.guard, rebuilder_->traits(item.kernel));
    return rebuilder_->build(item.kernel, known, recipes, compiler).encode();
  }

  const adapt::Order& order_;
  const std::unique_ptr<Rebuilder> rebuilder_;
  adapt::Workers workers_;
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
  Jobs(order).run();
}

}  // namespace

// This is the executable that the library's own definition holds.
std::string_view futhark_rt::core::adapt::compiler_executable() { return {}; }

int main() {
  detach();
  best_effort([] { run_order(adapt::Order::decode(read_file("/proc/self/fd/0", adapt::kMaxMessageBytes))); });
  _exit(0);
}
