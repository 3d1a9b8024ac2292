// Seeded random decompositions, against a global array that is gathered element by element.
#include <cstring>
#include <numeric>
#include <random>

#include "mpi/world.hpp"

namespace {

using Index = std::vector<int64_t>;

struct Random {
  std::mt19937_64 engine;
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine() % static_cast<uint64_t>(high - low + 1));
  }
  bool one_in(int64_t chances) { return between(1, chances) == 1; }
};

struct Block {
  Index origin;
  Index shape;

  template <class Visit>
  void for_each_index(const Visit& visit) const {
    const int64_t count = std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
    Index at(shape.size());
    for (int64_t flat = 0; flat < count; ++flat) {
      visit(at);
      for (size_t dim = 0; dim < at.size() && ++at[dim] == shape[dim]; ++dim) at[dim] = 0;
    }
  }
};

struct Element {
  futhark_rt_type type;
  int64_t bytes;

  void store(std::byte* at, int64_t value) const {
    const auto single = static_cast<float>(value);
    const auto wide = static_cast<double>(value);
    const void* bits = &value;
    if (type == FUTHARK_RT_F32) bits = &single;
    if (type == FUTHARK_RT_F64) bits = &wide;
    std::memcpy(at, bits, static_cast<size_t>(bytes));
  }
};

// An array with its dimensions in a random order, reversed, stepped and padded, in a random kind of memory.
class RandomArray {
 public:
  RandomArray(const futhark_rt::Context& context, Random& random, const Block& block, Element element)
      : context_(context), block_(block), element_(element), strides_(block.shape.size()) {
    std::vector<size_t> order(strides_.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random.engine);
    offset_ = random.between(0, 3);
    int64_t covered = 1;
    for (const size_t dim : order) {
      const int64_t stride = covered * (random.one_in(6) ? 2 : 1) + (random.one_in(4) ? 1 : 0);
      const int64_t reach = std::max<int64_t>(block.shape[dim] - 1, 0) * stride;
      strides_[dim] = random.one_in(4) ? -stride : stride;
      if (strides_[dim] < 0) offset_ += reach;
      covered += reach;
    }
    expected_.assign(static_cast<size_t>((covered + 4) * element.bytes), std::byte{0xee});
    const int64_t memory = random.between(0, 2);
    buffer_ = memory == 0
                  ? futhark_rt::mpi::allocate(context, expected_.size())
                  : context.allocate(memory == 1 ? FUTHARK_RT_HOST : FUTHARK_RT_DEVICE, expected_.size());
  }

  futhark_rt::mpi::Part part(const Block& inner) const {
    return {buffer_->view(element_.bytes, inner.shape, strides_, offset_of(inner, Index(strides_.size()))),
            inner.origin, element_.type};
  }

  void expect(const Block& inner, const Index& at, int64_t value) {
    element_.store(&expected_[static_cast<size_t>(offset_of(inner, at) * element_.bytes)], value);
  }

  void upload() { context_.copy(whole(*buffer_), whole(context_.wrap(expected_))); }

  bool is_as_expected() const {
    std::vector<std::byte> found(expected_.size());
    context_.copy(whole(context_.wrap(found)), whole(*buffer_));
    return found == expected_;
  }

 private:
  futhark_rt::View whole(const futhark_rt::Buffer& buffer) const {
    return buffer.view(1, {std::ssize(expected_)});
  }

  int64_t offset_of(const Block& inner, const Index& at) const {
    int64_t offset = offset_;
    for (size_t dim = 0; dim < at.size(); ++dim)
      offset += (inner.origin[dim] - block_.origin[dim] + at[dim]) * strides_[dim];
    return offset;
  }

  const futhark_rt::Context& context_;
  Block block_;
  Element element_;
  Index strides_;
  int64_t offset_ = 0;
  std::vector<std::byte> expected_;
  std::optional<futhark_rt::Buffer> buffer_;
};

struct GlobalArray {
  Index shape;
  Index periods;

  std::optional<size_t> place_of(const Block& block, const Index& at) const {
    int64_t place = 0;
    for (size_t dim = 0; dim < at.size(); ++dim) {
      int64_t index = block.origin[dim] + at[dim];
      if (periods[dim] > 0) index = (index % periods[dim] + periods[dim]) % periods[dim];
      if (index < 0 || index >= shape[dim]) return std::nullopt;
      place = place * shape[dim] + index;
    }
    return static_cast<size_t>(place);
  }
};

// Cuts the array into uneven blocks, some empty, and returns this rank's.
std::optional<Block> own_block(const Index& shape, Random& shared) {
  std::vector<std::optional<Block>> blocks{Block{Index(shape.size()), shape}};
  while (!shape.empty() && std::ssize(blocks) < world().size) {
    Block& first = *blocks[static_cast<size_t>(shared.between(0, std::ssize(blocks) - 1))];
    const auto dim = static_cast<size_t>(shared.between(0, std::ssize(shape) - 1));
    Block second = first;
    first.shape[dim] = shared.between(0, first.shape[dim]);
    second.origin[dim] += first.shape[dim];
    second.shape[dim] -= first.shape[dim];
    blocks.emplace_back(second);
  }
  blocks.resize(static_cast<size_t>(world().size));
  std::shuffle(blocks.begin(), blocks.end(), shared.engine);
  return blocks[static_cast<size_t>(world().rank)];
}

Block with_margins(Block block, Random& random, int64_t least) {
  for (size_t dim = 0; dim < block.shape.size(); ++dim) {
    const int64_t before = random.between(least, 3);
    block.origin[dim] -= before;
    block.shape[dim] = std::max<int64_t>(block.shape[dim] + before + random.between(least, 3), 0);
  }
  return block;
}

void check_decomposition(const futhark_rt::Context& context, uint64_t seed) {
  CAPTURE(seed, world().rank);
  Random shared{std::mt19937_64(seed)};
  Random own{std::mt19937_64(seed * 1000 + static_cast<uint64_t>(world().rank))};

  GlobalArray global;
  const int64_t dimensions = shared.one_in(20) ? 0 : shared.between(1, 4);
  for (int64_t dim = 0; dim < dimensions; ++dim) {
    global.shape.push_back(
        shared.between(1, std::array{0, 3000, 70, 14, 5}[static_cast<size_t>(dimensions)]));
    global.periods.push_back(shared.one_in(2) ? 0 : global.shape.back() + shared.between(0, 3) / 3);
  }
  constexpr std::array<Element, 5> kElements{
      {{{}, 3}, {FUTHARK_RT_I16, 2}, {FUTHARK_RT_I32, 4}, {FUTHARK_RT_F32, 4}, {FUTHARK_RT_F64, 8}}};
  const bool in_place = shared.one_in(3);
  const Element src_element = kElements[static_cast<size_t>(shared.between(0, 4))];
  const bool converts = !in_place && src_element.bytes != 3 && shared.one_in(2);
  const Element dst_element = converts ? kElements[static_cast<size_t>(shared.between(1, 4))] : src_element;

  std::optional<Block> src_block = own_block(global.shape, shared);
  std::optional<Block> dst_block = own_block(global.shape, shared);
  if (own.one_in(10)) src_block.reset();
  for (size_t dim = 0; src_block && dim < global.shape.size(); ++dim)
    src_block->origin[dim] += own.between(-1, 1) * global.periods[dim];
  if (in_place) dst_block = src_block;
  if (dimensions == 0) dst_block.emplace();
  if (dst_block) dst_block = with_margins(*dst_block, own, in_place ? 0 : -1);

  std::shared_ptr<RandomArray> dst;
  std::shared_ptr<RandomArray> src;
  if (dst_block) dst = std::make_shared<RandomArray>(context, own, *dst_block, dst_element);
  if (src_block) src = in_place ? dst : std::make_shared<RandomArray>(context, own, *src_block, src_element);
  const futhark_rt::mpi::Redistribution plan(
      context, world().comm, dst ? std::optional(dst->part(*dst_block)) : std::nullopt,
      src ? std::optional(src->part(*src_block)) : std::nullopt,
      {global.periods, own.one_in(2) ? own.between(200, 4000) : 0, own.one_in(3)});
  CAPTURE(plan.describe());

  for (const bool in_halves : {false, true}) {
    constexpr int64_t kMissing = -1;
    Index gathered(std::accumulate(global.shape.begin(), global.shape.end(), size_t{1}, std::multiplies<>()),
                   kMissing);
    if (src) {
      src_block->for_each_index([&](const Index& at) {
        src->expect(*src_block, at, gathered[*global.place_of(*src_block, at)] = own.between(0, 30000));
      });
      src->upload();
    }
    world().keep_largest(gathered);
    if (dst) {
      dst->upload();
      dst_block->for_each_index([&](const Index& at) {
        const std::optional<size_t> place = global.place_of(*dst_block, at);
        if (place && gathered[*place] != kMissing) dst->expect(*dst_block, at, gathered[*place]);
      });
    }
    if (in_halves) {
      plan.start();
      while (!plan.test()) std::this_thread::yield();
    } else {
      plan.run();
    }
    if (dst) CHECK(dst->is_as_expected());
    if (src) CHECK(src->is_as_expected());
  }
}

}  // namespace

TEST_CASE("Random decompositions give the gathered array", "[mpi]") {
  const futhark_rt::Context context;
  for (uint64_t seed = 1; seed <= 150; ++seed) check_decomposition(context, seed);
}

TEST_CASE("Random decompositions give the gathered array when every peer is read", "[mpi]") {
  const futhark_rt::Context context(futhark_rt::Config().set("adapt_force", "peer_reads"));
  for (uint64_t seed = 151; seed <= 250; ++seed) check_decomposition(context, seed);
}

TEST_CASE("Random decompositions give the gathered array from and to a device", "[device]") {
  world();
  for (const std::string& backend : support::available_gpus()) {
    const futhark_rt::Context context(futhark_rt::Config().set("backend", backend));
    // A device compiles a kernel for each kind of copy and pair of types.
    for (uint64_t seed = 1; seed <= 12; ++seed) check_decomposition(context, seed);
  }
}

TEST_CASE("An MPI that supports CUDA is given device memory", "[.][cuda-aware]") {
  const futhark_rt::Context context(futhark_rt::Config().set("backend", "cuda"));
  const futhark_rt::Buffer from = context.allocate(FUTHARK_RT_DEVICE, 1);
  const futhark_rt::Buffer to = context.allocate(FUTHARK_RT_DEVICE, 1);
  const futhark_rt::mpi::Part dst{to.view(1, {1}), {(world().rank + 1) % world().size}};
  const futhark_rt::mpi::Part src{from.view(1, {1}), {world().rank}};
  CHECK(futhark_rt::mpi::Redistribution(context, world().comm, dst, src).describe() ==
        support::Has{"by device messages"});
  for (uint64_t seed = 1; seed <= 30; ++seed) check_decomposition(context, seed);
}

TEST_CASE("Many more random decompositions give the gathered array", "[.][many]") {
  const futhark_rt::Context context;
  for (uint64_t seed = 1000; seed < 4000; ++seed) check_decomposition(context, seed);
}
