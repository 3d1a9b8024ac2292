// Times futhark_rt::mpi; docs/distributed.md has the figures and the method.
//   mpiexec -n RANKS bench_distributed [SIDE]
#include <algorithm>
#include <cstdio>
#include <functional>
#include <futhark_rt/mpi.hpp>
#include <numeric>

#include "mpi/simulated.hpp"

namespace {

using futhark_rt::Buffer;
using futhark_rt::View;
using futhark_rt::mpi::Part;
using futhark_rt::mpi::Redistribution;

// `datatypes` is ordinary memory, moved by MPI alone.
enum class Memory { datatypes, ordinary, windows, messages, device };

// Of the doubles of a view. MPI frees it at the end.
MPI_Datatype datatype_of(const View& array) {
  const futhark_rt_view& view = *array.get();
  MPI_Datatype type = MPI_DOUBLE;
  int64_t run = 1;
  for (int dim = view.rank; dim-- > 0;) {
    const auto extent = static_cast<int>(view.shape[dim]);
    if (view.strides[dim] == run) {
      MPI_Type_contiguous(extent, type, &type);
      run *= extent;
    } else {
      MPI_Type_create_hvector(extent, 1, view.strides[dim] * 8, type, &type);
      run = 0;
    }
  }
  MPI_Type_commit(&type);
  return type;
}

// A box of an array, as MPI takes it.
struct Typed {
  explicit Typed(const View& view)
      : offset(static_cast<int>(view.get()->offset * 8)), type(datatype_of(view)) {}
  int offset;  // in bytes
  MPI_Datatype type;
};

class Bench {
 public:
  explicit Bench(int64_t side) : side_(side) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  void run() const {
    say("Median ms       datatypes  ordinary   windows  messages%s\n", has_device() ? "    device" : "");
    row("transpose xyz", [&](Memory memory) { return transpose(memory, {0, 1, 2}); });
    row("transpose yxz", [&](Memory memory) { return transpose(memory, {1, 0, 2}); });
    row("transpose yzx", [&](Memory memory) { return transpose(memory, {1, 2, 0}); });
    row("halo of 1", [&](Memory memory) { return halo(memory, 1); });
    row("halo of 4", [&](Memory memory) { return halo(memory, 4); });
    costs();
    const auto halos = simulated::Ranks::exchanging_halos({25, 20, 20});
    const auto slabs = simulated::Ranks::transposing(10'000);
    say("Planning among 10,000 simulated ranks: halos %.3f, slabs %.3f\n",
        median_ms([&] { halos.plan(rank_); }, 0), median_ms([&] { slabs.plan(rank_); }, 0));
  }

 private:
  template <class... Args>
  void say(const char* format, Args... args) const {
    if (rank_ == 0) std::printf(format, args...);
  }

  bool has_device() const { return context_.info().max_block_threads > 0; }

  template <class Measure>
  void row(const char* name, const Measure& measure) const {
    say("%-15s", name);
    for (const Memory memory :
         {Memory::datatypes, Memory::ordinary, Memory::windows, Memory::messages, Memory::device})
      if (memory != Memory::device || has_device()) say("%10.3f", measure(memory));
    say("%s", "\n");
  }

  // A run takes as long as its slowest rank. The first runs of a plan try its ways, and are not counted.
  template <class Work>
  static double median_ms(const Work& work, int uncounted = 10) {
    while (uncounted-- > 0) work();
    std::array<double, 21> seconds{};
    for (double& taken : seconds) {
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      work();
      taken = MPI_Wtime() - start;
    }
    MPI_Allreduce(MPI_IN_PLACE, seconds.data(), seconds.size(), MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    std::sort(seconds.begin(), seconds.end());
    return seconds[seconds.size() / 2] * 1e3;
  }

  Buffer allocate(Memory memory, int64_t count) const {
    const size_t bytes = static_cast<size_t>(count) * sizeof(double);
    Buffer buffer =
        memory == Memory::windows
            ? futhark_rt::mpi::allocate(context_, bytes)
            : context_.allocate(memory == Memory::device ? FUTHARK_RT_DEVICE : FUTHARK_RT_HOST, bytes);
    std::array<double, 1> value{1.0 + rank_};
    context_.copy(buffer.view<double>({count}), context_.wrap(value).view<double>({count}, {0}));
    return buffer;
  }

  // The origin and the extent of one of `parts` parts of a side.
  std::pair<int64_t, int64_t> share(int part, int parts) const {
    return {side_ * part / parts, side_ * (part + 1) / parts - side_ * part / parts};
  }

  // From slabs across x to slabs across y, whose dimensions lie in memory in the given order.
  double transpose(Memory memory, const std::array<size_t, 3>& order) const {
    const auto [origin, extent] = share(rank_, size_);
    const Buffer from = allocate(memory, extent * side_ * side_);
    const Buffer to = allocate(memory, extent * side_ * side_);
    const std::vector<int64_t> shape{side_, extent, side_};
    std::vector<int64_t> strides(3, 1);
    strides[order[1]] = shape[order[2]];
    strides[order[0]] = shape[order[2]] * shape[order[1]];
    if (memory == Memory::datatypes)
      return all_to_all(to.view<double>(shape, strides), from.view<double>({extent, side_, side_}));
    const Redistribution plan(context_, MPI_COMM_WORLD, Part{to.view<double>(shape, strides), {0, origin, 0}},
                              Part{from.view<double>({extent, side_, side_}), {origin, 0, 0}},
                              {{}, 0, memory == Memory::messages});
    return median_ms([&] { plan.run(); });
  }

  double all_to_all(const View& dst, const View& src) const {
    const std::vector<int> ones(static_cast<size_t>(size_), 1);
    std::vector<int> dst_offsets, src_offsets;
    std::vector<MPI_Datatype> dst_types, src_types;
    for (int peer = 0; peer < size_; ++peer) {
      const auto [origin, extent] = share(peer, size_);
      const Typed to(dst.slice(0, origin, extent)), from(src.slice(1, origin, extent));
      dst_offsets.push_back(to.offset);
      dst_types.push_back(to.type);
      src_offsets.push_back(from.offset);
      src_types.push_back(from.type);
    }
    return median_ms(
        [&] {
          MPI_Alltoallw(bytes_of(src), ones.data(), src_offsets.data(), src_types.data(), bytes_of(dst),
                        ones.data(), dst_offsets.data(), dst_types.data(), MPI_COMM_WORLD);
        },
        1);
  }

  // Three rounds of faces, each with the halos of the rounds before.
  static double exchange_faces(const View& outer, std::array<int, 3> grid, int64_t width) {
    std::array periodic{1, 1, 1};
    MPI_Comm cube = MPI_COMM_NULL;
    MPI_Cart_create(MPI_COMM_WORLD, 3, grid.data(), periodic.data(), 0, &cube);
    std::vector<std::function<void()>> shifts;
    for (int dim = 0; dim < 3; ++dim) {
      const int64_t inner = outer.get()->shape[dim] - 2 * width;
      for (const int step : {-1, 1}) {
        int source = 0, destination = 0;
        MPI_Cart_shift(cube, dim, step, &source, &destination);
        const Typed from(outer.slice(dim, step < 0 ? width : inner, width));
        const Typed to(outer.slice(dim, step < 0 ? width + inner : 0, width));
        shifts.emplace_back([=, cells = bytes_of(outer)] {
          MPI_Sendrecv(cells + from.offset, 1, from.type, destination, 0, cells + to.offset, 1, to.type,
                       source, 0, cube, MPI_STATUS_IGNORE);
        });
      }
    }
    return median_ms([&] {
      for (const auto& shift : shifts) shift();
    });
  }

  // What the model in the manual is made of. Each rank sends to the next.
  void costs() const {
    constexpr int64_t kPieces = 1024, kPiece = 8, kRows = 256, kRow = 256, kBlocks = 128;
    const Buffer from = allocate(Memory::ordinary, kBlocks * kRows * kRow);
    const Buffer to = allocate(Memory::ordinary, kRows * kRow);
    const double packing = median_ms([&] {
      for (int64_t block = 0; block < kBlocks; ++block)
        context_.copy(to.view<double>({kRows, kRow}),
                      from.view<double>({kRows, kRow}, {kBlocks * kRow, 1}, block * kRow));
    });
    const int next = (rank_ + 1) % size_, previous = (rank_ + size_ - 1) % size_;
    const View dst = to.view<double>({kPieces * kPiece}, {2}),
               src = from.view<double>({kPieces * kPiece}, {2});
    const Redistribution plan(context_, MPI_COMM_WORLD, Part{dst, {previous * kPieces * kPiece}},
                              Part{src, {rank_ * kPieces * kPiece}}, {{}, 4 * kPiece * 8, true});
    const double pieces = median_ms([&] { plan.run(); });
    const double messages = median_ms([&] {
      for (int64_t piece = 0; piece < kPieces; ++piece)
        MPI_Sendrecv(bytes_of(src), kPiece, MPI_DOUBLE, next, 0, bytes_of(dst), kPiece, MPI_DOUBLE, previous,
                     0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    });
    say("Packing: %.1f GB/s a rank. Sending and receiving 64 bytes: %.2f us as a piece, %.2f us as a bare "
        "message\n",
        kBlocks * kRows * kRow * 8 / packing / 1e6, pieces * 1e3 / kPieces, messages * 1e3 / kPieces);
  }

  static std::byte* bytes_of(const View& view) {
    return reinterpret_cast<std::byte*>(futhark_rt_buffer_handle(view.get()->buffer));
  }

  // In place, periodic, with edges and corners.
  double halo(Memory memory, int64_t width) const {
    std::array<int, 3> grid{};
    MPI_Dims_create(size_, 3, grid.data());
    const std::array place{rank_ / grid[2] / grid[1], rank_ / grid[2] % grid[1], rank_ % grid[2]};
    std::vector<int64_t> inner_origin, outer_origin, outer_shape;
    for (size_t dim = 0; dim < 3; ++dim) {
      const auto [origin, extent] = share(place[dim], grid[dim]);
      inner_origin.push_back(origin);
      outer_origin.push_back(origin - width);
      outer_shape.push_back(extent + 2 * width);
    }
    const Buffer cells = allocate(memory, outer_shape[0] * outer_shape[1] * outer_shape[2]);
    const View outer = cells.view<double>(outer_shape);
    if (memory == Memory::datatypes) return exchange_faces(outer, grid, width);
    View inner = outer;
    for (int dim = 0; dim < 3; ++dim) inner = inner.slice(dim, width, outer.get()->shape[dim] - 2 * width);
    const Redistribution plan(context_, MPI_COMM_WORLD, Part{outer, outer_origin}, Part{inner, inner_origin},
                              {{side_, side_, side_}, 0, memory == Memory::messages});
    return median_ms([&] { plan.run(); });
  }

  futhark_rt::Context context_;
  int64_t side_;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  Bench(argc > 1 ? std::stoll(argv[1]) : 256).run();
  MPI_Finalize();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
