// Many ranks, each on a machine of its own, of which one at a time makes its plan in this process.
#pragma once

#include <cstring>
#include <futhark_rt/futhark_rt.hpp>

#include "mpi/exchange.hpp"

namespace simulated {

using futhark_rt::mpi::Directory;
using futhark_rt::mpi::Message;
using futhark_rt::mpi::RankEntry;
using futhark_rt::mpi::Request;

class Ranks {
 public:
  // A periodic cube of ranks, each with a halo of one cell.
  static Ranks exchanging_halos(const std::array<int64_t, 3>& grid) {
    constexpr int64_t kSide = 8;
    Ranks ranks((kSide + 2) * (kSide + 2) * (kSide + 2));
    const futhark_rt::View all = ranks.buffer_.view<double>({kSide + 2, kSide + 2, kSide + 2});
    const futhark_rt::View interior = all.slice(0, 1, kSide).slice(1, 1, kSide).slice(2, 1, kSide);
    for (int64_t rank = 0; rank < grid[0] * grid[1] * grid[2]; ++rank) {
      const int64_t x = rank / grid[2] / grid[1] * kSide;
      const int64_t y = rank / grid[2] % grid[1] * kSide;
      const int64_t z = rank % grid[2] * kSide;
      ranks.add({ranks.context_.get(),
                 {{{*all.get(), FUTHARK_RT_F64}, {x - 1, y - 1, z - 1}}},
                 {{{*interior.get(), FUTHARK_RT_F64}, {x, y, z}}},
                 {{grid[0] * kSide, grid[1] * kSide, grid[2] * kSide}}});
    }
    return ranks;
  }

  // From slabs across x to slabs across y, so that every rank is every other's neighbour.
  static Ranks transposing(int64_t count) {
    constexpr int64_t kDepth = 8;
    Ranks ranks(2 * count * kDepth);
    const futhark_rt::View src = ranks.buffer_.view<double>({1, count, kDepth});
    const futhark_rt::View dst =
        ranks.buffer_.view<double>({count, 1, kDepth}, {1, 1, count}, count * kDepth);
    for (int64_t rank = 0; rank < count; ++rank)
      ranks.add({ranks.context_.get(),
                 {{{*dst.get(), FUTHARK_RT_F64}, {0, rank, 0}}},
                 {{{*src.get(), FUTHARK_RT_F64}, {rank, 0, 0}}},
                 {{0, 0, 0}}});
    return ranks;
  }

  // Makes the rank's whole plan, and describes it.
  std::string plan(int rank) const {
    const auto request = [&] { return requests_[static_cast<size_t>(rank)]; };
    return futhark_rt::mpi::Exchange(std::make_unique<Others>(*this, rank), request).describe();
  }

 private:
  // The first two gatherings are of the ranks' entries and numbers. In the rest, all ranks say the same.
  class Others final : public futhark_rt::mpi::Transport {
   public:
    Others(const Ranks& ranks, int rank) : ranks_(ranks), rank_(rank) {}

    int rank() const override { return rank_; }
    int size() const override { return static_cast<int>(ranks_.requests_.size()); }
    std::string machine() const override { return std::to_string(rank_); }
    bool takes_cuda_memory() const override { return false; }
    void check_caller() const override {}

    void all_gather(const void* mine, void* all, int bytes) override {
      const auto length = static_cast<size_t>(bytes);
      auto* out = static_cast<std::byte*>(all);
      for (size_t peer = 0; peer < ranks_.requests_.size(); ++peer, out += length) {
        std::memcpy(out, gatherings_ == 1 ? ranks_.numbers_[peer].data() : mine, length);
        if (gatherings_ == 0)
          std::memcpy(out + length - sizeof(RankEntry), &ranks_.entries_[peer], sizeof(RankEntry));
      }
      ++gatherings_;
    }

    void post(Message&) override { throw std::logic_error("planning posted a message"); }
    void poll() override {}
    std::optional<int> probe(futhark_rt::mpi::Tag) override { return std::nullopt; }
    void cancel(size_t) override {}
    void forget(size_t) override {}

   private:
    const Ranks& ranks_;
    int rank_;
    int gatherings_ = 0;
  };

  explicit Ranks(int64_t elements)
      : buffer_(context_.allocate(FUTHARK_RT_HOST, static_cast<size_t>(elements) * sizeof(double))) {}

  void add(const Request& request) {
    entries_.push_back(Directory::entry_of(request, std::to_string(requests_.size())));
    numbers_.push_back(Directory::numbers_of(request, 3));
    requests_.push_back(request);
  }

  futhark_rt::Context context_;
  futhark_rt::Buffer buffer_;
  std::vector<Request> requests_;
  std::vector<RankEntry> entries_;
  std::vector<std::vector<int64_t>> numbers_;
};

}  // namespace simulated
