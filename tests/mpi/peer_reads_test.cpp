// The route on which a rank reads the ordinary memory of another.
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <numeric>

#include "mpi/world.hpp"

namespace {

int read_error = 0;  // for the system to seem to give

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
extern "C" ssize_t process_vm_readv(pid_t process, const iovec* local, unsigned long local_count,
                                    const iovec* remote, unsigned long remote_count,
                                    unsigned long flags) noexcept {
  errno = read_error;
  if (read_error != 0) return -1;
  return syscall(SYS_process_vm_readv, process, local, local_count, remote, remote_count, flags);
}

namespace {

bool ranks_can_read_each_other() {
  std::vector<int64_t> first{0, 0};
  if (world().rank == 0) first = {getpid(), reinterpret_cast<int64_t>(&read_error)};
  world().keep_largest(first);
  int found = 0;
  const iovec local{&found, sizeof found};
  const iovec remote{reinterpret_cast<void*>(first[1]), sizeof found};
  std::vector<int64_t> failed{process_vm_readv(static_cast<pid_t>(first[0]), &local, 1, &remote, 1, 0) < 0};
  world().keep_largest(failed);
  if (failed[0] != 0) WARN("skipped: this system lets no rank read the memory of another");
  return world().size > 1 && failed[0] == 0;
}

// Each rank has padded rows of the numbers from 0, and wants the next rank's as columns of doubles.
struct PaddedRows {
  static constexpr int64_t kElements = 300'000;

  PaddedRows(int64_t row_length, const futhark_rt::Config& config)
      : context(config), columns(row_length), in(static_cast<size_t>(rows * (columns + 1))) {
    for (int64_t i = 0; i < kElements; ++i)
      in[static_cast<size_t>(i + i / columns)] = static_cast<int32_t>(world().rank * kElements + i);
  }

  futhark_rt::mpi::Redistribution plan() const {
    using futhark_rt::mpi::Part;
    return {
        context, world().comm,
        Part{to.view<double>({rows, columns}, {1, rows}), {next * rows, 0}, FUTHARK_RT_F64},
        Part{
            from.view<int32_t>({rows, columns}, {columns + 1, 1}), {world().rank * rows, 0}, FUTHARK_RT_I32}};
  }

  void check_arrives_by(const std::string& route) {
    std::fill(out.begin(), out.end(), -1);
    const futhark_rt::mpi::Redistribution made = plan();
    CHECK(made.describe() == support::Has{"bytes by " + route});
    made.run();
    int64_t wrong = 0;
    for (int64_t i = 0; i < kElements; ++i)
      wrong += out[static_cast<size_t>(i % columns * rows + i / columns)] !=
               static_cast<double>(next * kElements + i);
    CHECK(wrong == 0);
  }

  futhark_rt::Context context;
  int64_t columns;
  int64_t rows = kElements / columns;
  int64_t next = (world().rank + 1) % world().size;
  std::vector<int32_t> in;
  std::vector<double> out = std::vector<double>(kElements);
  futhark_rt::Buffer from = context.wrap(in);
  futhark_rt::Buffer to = context.wrap(out);
};

futhark_rt::Config one_thread() { return std::move(futhark_rt::Config().set("backend", "c")); }

}  // namespace

TEST_CASE("A rank with one thread reads long runs from its peers", "[mpi]") {
  if (!ranks_can_read_each_other()) return;
  PaddedRows(100'000, one_thread()).check_arrives_by("reading");
  PaddedRows(30, one_thread()).check_arrives_by("shared buffer");
  PaddedRows(30, one_thread().set("adapt_force", "peer_reads")).check_arrives_by("reading");
  PaddedRows(100'000, one_thread().set("adapt", "0")).check_arrives_by("shared buffer");
  PaddedRows(100'000, futhark_rt::Config().set("backend", "multicore").set("threads", "2"))
      .check_arrives_by("shared buffer");
}

TEST_CASE("If one rank may not read its peer, all use shared buffers", "[mpi]") {
  if (world().size == 1) return;
  read_error = world().is_last() ? EPERM : 0;
  PaddedRows(100'000, one_thread()).check_arrives_by("shared buffer");
  read_error = 0;
}

TEST_CASE("A read that fails during a run is an error, and the next run works", "[mpi]") {
  if (!ranks_can_read_each_other()) return;
  const PaddedRows array(100'000, one_thread());
  const futhark_rt::mpi::Redistribution plan = array.plan();
  read_error = EFAULT;
  CHECK_FAILS_WITH(plan.run(), "cannot read the src of process");
  read_error = 0;
  plan.run();
  CHECK(array.out[0] == static_cast<double>(array.next * PaddedRows::kElements));
}
