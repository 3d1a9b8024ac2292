// Runs jobs in a few other processes, so that a compiler's crash loses only one. A process takes job after
// job, because opening a compiler can cost more than a job: OpenCL's needs a context on the device, and
// making one stalls every program that runs there.
#pragma once

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <list>

#include "backends/gpu/adapt/order.hpp"
#include "core/files.hpp"

namespace futhark_rt::core::adapt {

inline constexpr size_t kMaxMessageBytes = size_t{1} << 30;

class Workers {
 public:
  using Serve = std::function<std::string(std::string_view request, const Compiler&)>;
  // It is given no bytes after a crash. It is not called if the job was stopped from outside, or found no
  // compiler, which leaves the item to a later order.
  using Finish = std::function<void(const std::string& reply)>;

  Workers(const Order& order, size_t count, Serve serve)
      : order_(order), count_(count), serve_(std::move(serve)) {}

  size_t count() const { return count_; }
  void add(std::string request, Finish finish) {
    waiting_.push_back({std::move(request), std::move(finish)});
  }

  void run_all() {
    const auto is_idle = [](const Worker& worker) { return !worker.finish; };
    // The cache's owner may have cleared up.
    while (std::filesystem::exists(order_.cache_dir)) {
      const auto idle = std::find_if(workers_.begin(), workers_.end(), is_idle);
      if (!waiting_.empty() && (idle != workers_.end() || workers_.size() < count_)) {
        hand_out(idle != workers_.end() ? *idle : start());
      } else if (std::all_of(workers_.begin(), workers_.end(), is_idle)) {
        return;
      } else {
        wait_for_one();
      }
    }
  }

 private:
  static constexpr unsigned kMaxSecondsPerJob = 300;

  struct Job {
    std::string request;
    Finish finish;
  };
  // A message is left in the file `mail`, and announced by one byte on the socket `bell`.
  struct Worker {
    pid_t process;
    int bell;
    int mail;
    Finish finish{};  // null while it is idle

    bool post(std::string_view bytes) const {
      return ftruncate(mail, 0) == 0 && pwrite(mail, bytes.data(), bytes.size(), 0) == std::ssize(bytes) &&
             send(bell, "!", 1, MSG_NOSIGNAL) == 1;
    }
    // Empty if the other side has gone.
    std::optional<std::string> receive() const {
      char ring = 0;
      if (recv(bell, &ring, 1, 0) != 1) return std::nullopt;
      return read_file(fmt::format("/proc/self/fd/{}", mail), kMaxMessageBytes);
    }
  };

  Worker& start() {
    std::array<int, 2> bells{};
    const int mail = memfd_create("variants", MFD_CLOEXEC);
    const bool is_ready = mail >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, bells.data()) == 0;
    const pid_t process = is_ready ? fork() : -1;
    if (process < 0) throw Error(FUTHARK_RT_FAILED, "a worker did not start");
    close(bells[process == 0 ? 0 : 1]);
    if (process != 0) return workers_.emplace_back(Worker{process, bells[0], mail});
    for (const Worker& other : workers_) close(other.bell);
    best_effort([&] { work({0, bells[1], mail}); });
    _exit(0);
  }

  void work(const Worker& self) {
    alarm(kMaxSecondsPerJob);
    const Compiler compiler = open_compiler(order_.dialect, order_.compiler_target);
    while (const std::optional<std::string> request = self.receive()) {
      alarm(kMaxSecondsPerJob);
      std::string reply;
      best_effort([&] { reply = serve_(*request, compiler); });
      alarm(0);
      if (!self.post(reply)) return;
    }
  }

  void hand_out(Worker& worker) {
    Job job = std::move(waiting_.front());
    waiting_.pop_front();
    worker.finish = std::move(job.finish);
    if (!worker.post(job.request)) kill(worker.process, SIGKILL);
  }

  void wait_for_one() {
    std::vector<pollfd> bells;
    for (const Worker& worker : workers_) bells.push_back({worker.bell, POLLIN, 0});
    poll(bells.data(), bells.size(), -1);
    const auto rung =
        std::find_if(bells.begin(), bells.end(), [](const pollfd& b) { return b.revents != 0; });
    if (rung == bells.end()) return;
    const auto worker = std::next(workers_.begin(), rung - bells.begin());
    const Finish finish = std::exchange(worker->finish, nullptr);
    std::optional<std::string> reply = worker->receive();
    if (!reply) {
      int status = 0;
      waitpid(worker->process, &status, 0);
      if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL && WTERMSIG(status) != SIGTERM) reply = "";
      close(worker->bell);
      close(worker->mail);
      workers_.erase(worker);
    }
    if (finish && reply && std::filesystem::exists(order_.cache_dir)) finish(*reply);
  }

  const Order& order_;
  const size_t count_;
  const Serve serve_;
  std::deque<Job> waiting_;
  std::list<Worker> workers_;
};

}  // namespace futhark_rt::core::adapt
