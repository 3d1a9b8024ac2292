#include "mpi/wiring.hpp"

#include <futhark_rt/extension.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace futhark_rt::mpi {
namespace {

// Large pieces cost fewer messages, but the first and the last overlap with nothing.
constexpr int64_t kAllRingsBytes = 4 << 20;
constexpr int64_t kMinRingPieceBytes = 64 << 10;
constexpr int64_t kMessageBytes = 512 << 10;
constexpr int64_t kDeviceMessageBytes = 4 << 20;
// Between pieces of its own part a rank looks after its links.
constexpr int64_t kOwnPieceBytes = 1 << 20;
constexpr int64_t kMaxMessageBytes = 1 << 30;
// A destination this large would not stay in the cache anyway.
constexpr int64_t kStreamingBytes = 4 << 20;

int64_t bytes_of(const futhark_rt_view& view) {
  if (std::count(view.shape, view.shape + view.rank, 0) > 0) return 0;
  return std::accumulate(view.shape, view.shape + view.rank, view.element_bytes, std::multiplies<>());
}

// Whether the two have every element of the region at the same address.
bool is_in_place(const Region& region, const Array& dst, const Array& src) {
  if (dst.type != src.type || is_on_device(dst) != is_on_device(src)) return false;
  int64_t distance = dst.view.offset - src.view.offset;
  for (size_t dim = 0; dim < region.shape.size(); ++dim) {
    if (region.shape[dim] > 1 && dst.view.strides[dim] != src.view.strides[dim]) return false;
    distance += region.dst_start[dim] * dst.view.strides[dim] - region.src_start[dim] * src.view.strides[dim];
  }
  return futhark_rt_buffer_handle(dst.view.buffer) +
             static_cast<uintptr_t>(distance * dst.view.element_bytes) ==
         futhark_rt_buffer_handle(src.view.buffer);
}

// With no buffer yet.
Array array_of_peer(const PartEntry& entry, const Box& box) {
  Array array{
      {sizeof(futhark_rt_view), nullptr, entry.element_bytes, 0, static_cast<int>(box.shape.size()), {}, {}},
      entry.type};
  std::copy(box.shape.begin(), box.shape.end(), array.view.shape);
  std::copy(box.strides.begin(), box.strides.end(), array.view.strides);
  return array;
}

// The largest pieces that a rank has room for, or wants.
struct PieceSizes {
  int64_t room_bytes;
  int64_t ring_bytes;
};

enum class Obstacle { none, cannot_read, cannot_map };

class Planner {
 public:
  explicit Planner(Transport& transport) : transport_(transport), rank_(transport.rank()) {}

  Wiring plan(const std::function<Request()>& make_request) {
    Directory directory(together(transport_, [&] { return introduce(make_request()); }));
    const std::vector<int64_t> mine = Directory::numbers_of(request_, directory.dimensions());
    std::vector<int64_t> all(mine.size() * static_cast<size_t>(transport_.size()));
    if (!mine.empty())
      transport_.all_gather(mine.data(), all.data(), static_cast<int>(mine.size() * sizeof(int64_t)));
    directory.set_numbers(std::move(all));

    // Where the system keeps ranks from reading each other, windows may still work, and messages always do.
    for (const Wiring before_links = wiring_;; wiring_ = before_links) {
      switch (connect(directory)) {
        case Obstacle::none: return std::move(wiring_);
        case Obstacle::cannot_read: directory.read_no_process(); break;
        case Obstacle::cannot_map: directory.share_no_memory(); break;
      }
    }
  }

 private:
  RankEntry introduce(Request request) {
    request_ = std::move(request);
    check_request(request_);
    wiring_.context = request_.context;
    for (const auto* part : {&request_.dst, &request_.src})
      wiring_.uses_device = wiring_.uses_device || (*part && is_on_device((*part)->array));
    if (writes_over_source(request_)) read_from_a_copy(request_.src->array);
    return Directory::entry_of(request_, transport_.machine(), wiring_.extra_bytes);
  }

  void read_from_a_copy(Array& src) {
    wiring_.extra_bytes = bytes_of(src.view);
    if (wiring_.extra_bytes >= request_.memory_limit)
      refuse(
          "dst shares memory with src, so src has to be copied first. Its {} bytes need a memory_limit above "
          "{}",
          wiring_.extra_bytes, request_.memory_limit);
    Array copy = src;
    futhark_rt_buffer* buffer = allocate(futhark_rt_buffer_space(src.view.buffer), wiring_.extra_bytes);
    detail::check(request_.context, futhark_rt_view_dense(&copy.view, buffer, src.view.element_bytes,
                                                          src.view.rank, src.view.shape));
    wiring_.source_and_copy.emplace(src, copy);
    src = copy;
  }

  // Every rank returns the worst that any has met.
  Obstacle connect(const Directory& directory) {
    std::vector<Neighbour> neighbours;
    const std::vector<PieceSizes> sizes = together(transport_, [&] {
      neighbours = directory.neighbours_of(rank_);
      if (std::any_of(neighbours.begin(), neighbours.end(), is_read_here))
        wiring_.extra_bytes += kReadPieceBytes;
      return choose_piece_sizes(neighbours);
    });
    std::shared_ptr<Window> ring;
    const std::vector<WindowId> rings = together(transport_, [&] {
      for (Neighbour& neighbour : neighbours) add_link(directory, std::move(neighbour), sizes);
      stage_messages();
      stage_reads();
      ring = stage_rings();
      return ring ? ring->id() : WindowId{};
    });
    const std::vector<Obstacle> obstacles = together(transport_, [&] {
      if (!map_peers(directory, rings)) return Obstacle::cannot_map;
      return can_read_peers() ? Obstacle::none : Obstacle::cannot_read;
    });
    if (ring) ring->close_to_peers();
    return *std::max_element(obstacles.begin(), obstacles.end());
  }

  static bool is_read_here(const Neighbour& neighbour) {
    return neighbour.route == Route::read && !neighbour.is_receiver;
  }

  // Each link has slots of its own, so that none ever waits for another.
  PieceSizes choose_piece_sizes(const std::vector<Neighbour>& neighbours) const {
    int64_t slots = 0;
    int64_t ring_slots = 0;
    for (const Neighbour& neighbour : neighbours) {
      if (neighbour.route == Route::message) slots += kSlots;
      if (neighbour.route == Route::ring && neighbour.is_receiver) ring_slots += kSlots;
    }
    const auto share = [](int64_t bytes, int64_t ways) {
      return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes / std::max<int64_t>(ways, 1))));
    };
    const int64_t room =
        std::min(share(request_.memory_limit - wiring_.extra_bytes, slots + ring_slots), kMaxMessageBytes);
    const int64_t threads = device_info(request_.context).threads;
    return {room, std::max(share(kAllRingsBytes * threads, ring_slots), kMinRingPieceBytes)};
  }

  void add_link(const Directory& directory, Neighbour neighbour, const std::vector<PieceSizes>& sizes) {
    const int sender = neighbour.is_receiver ? rank_ : neighbour.peer;
    const int receiver = neighbour.is_receiver ? neighbour.peer : rank_;
    const PartEntry& from = directory[sender].src;
    const PartEntry& to = directory[receiver].dst;
    LinkSetup link{neighbour.peer, neighbour.is_receiver, neighbour.route,
                   receiver == rank_ ? request_.dst->array : array_of_peer(to, directory.dst_box(receiver)),
                   sender == rank_ ? request_.src->array : array_of_peer(from, directory.src_box(sender))};
    link.streams = !to.on_device && bytes_of(link.dst.view) >= kStreamingBytes;
    if (link.route == Route::own)
      std::erase_if(neighbour.regions,
                    [&](const Region& region) { return is_in_place(region, link.dst, link.src); });
    if (neighbour.regions.empty()) return;

    const int64_t element_bytes = link.travelling().view.element_bytes;
    const bool on_device = from.on_device || to.on_device;
    int64_t wanted = INT64_MAX;
    if (link.route == Route::own && !on_device)
      wanted = kOwnPieceBytes * device_info(request_.context).threads;
    if (link.route == Route::ring) wanted = sizes[static_cast<size_t>(sender)].ring_bytes;
    if (link.route == Route::read) wanted = kReadPieceBytes;
    if (link.route == Route::message) wanted = on_device ? kDeviceMessageBytes : kMessageBytes;
    int64_t room = INT64_MAX;
    const auto needs_slots_on = [&](int rank) {
      const int64_t room_there = sizes[static_cast<size_t>(rank)].room_bytes;
      if (rank == rank_ && room_there < element_bytes)
        refuse("a memory_limit of {} leaves no room for elements of {} bytes to and from each neighbour",
               request_.memory_limit, element_bytes);
      room = std::min(room, room_there);
    };
    if (link.packs()) needs_slots_on(sender);
    if (link.route == Route::message) needs_slots_on(receiver);
    link.pieces = {std::move(neighbour.regions), directory.dst_box(receiver).strides,
                   directory.src_box(sender).strides,
                   std::max<int64_t>(std::min(room, wanted) / element_bytes, 1)};
    if (link.packs()) {
      const int64_t bytes = link.pieces.largest() * element_bytes;
      const int64_t unit = std::lcm(element_bytes, kCacheLineBytes);
      link.staging.slot_bytes =
          std::max(bytes, std::min((bytes + unit - 1) / unit * unit, room / unit * unit));
    }
    if (is_read_here(neighbour)) link.peer_src = directory.src_of(sender);
    wiring_.links.push_back(std::move(link));
  }

  // Gives the chosen links their places in one buffer, and returns its size.
  template <class Chosen>
  int64_t lay_out(const Chosen& is_chosen) {
    int64_t bytes = 0;
    for (LinkSetup& link : wiring_.links) {
      if (!is_chosen(link)) continue;
      link.staging.offset = bytes;
      bytes += std::min(kSlots, link.pieces.count()) * link.staging.slot_bytes;
    }
    wiring_.extra_bytes += bytes;
    return bytes;
  }

  void stage_messages() {
    for (const futhark_rt_space space : {FUTHARK_RT_HOST, FUTHARK_RT_DEVICE}) {
      const auto is_chosen = [&](const LinkSetup& link) {
        return link.route == Route::message &&
               futhark_rt_buffer_space((link.sends ? link.src : link.dst).view.buffer) == space;
      };
      const int64_t bytes = lay_out(is_chosen);
      if (bytes == 0) continue;
      futhark_rt_buffer* packed = allocate(space, bytes);
      futhark_rt_buffer* sent = packed;
      if (space == FUTHARK_RT_DEVICE &&
          !(transport_.takes_cuda_memory() && device_info(request_.context).cuda_ordinal >= 0))
        sent = keep([&](auto out) {
          return futhark_rt_buffer_new_pinned(request_.context, static_cast<size_t>(bytes), out);
        });
      for (LinkSetup& link : wiring_.links)
        if (is_chosen(link)) link.staging.packed = packed, link.staging.sent = sent;
    }
  }

  // A link has finished with a piece before any other reads one, so they share a buffer.
  void stage_reads() {
    futhark_rt_buffer* buffer = nullptr;
    for (LinkSetup& link : wiring_.links) {
      if (!link.peer_src) continue;
      if (buffer == nullptr) buffer = allocate(FUTHARK_RT_HOST, kReadPieceBytes);
      link.staging.packed = link.staging.sent = buffer;
    }
  }

  bool can_read_peers() const {
    return std::all_of(wiring_.links.begin(), wiring_.links.end(),
                       [](const LinkSetup& link) { return !link.peer_src || link.peer_src->is_readable(); });
  }

  // Null if none is needed, or none can be had. A peer then finds nothing to map.
  std::shared_ptr<Window> stage_rings() {
    const auto is_chosen = [](const LinkSetup& link) { return link.route == Route::ring && link.sends; };
    const int64_t bytes = lay_out(is_chosen);
    std::shared_ptr<Window> ring;
    if (bytes == 0 ||
        attempt([&] { ring = Window::create(static_cast<size_t>(bytes)); }).status != FUTHARK_RT_OK)
      return nullptr;
    futhark_rt_buffer* buffer = wrap(ring, 0);
    for (LinkSetup& link : wiring_.links)
      if (is_chosen(link)) link.staging.packed = link.staging.sent = buffer;
    return ring;
  }

  bool map_peers(const Directory& directory, const std::vector<WindowId>& rings) {
    for (LinkSetup& link : wiring_.links) {
      if (link.route == Route::ring && !link.sends) {
        const auto ring = Window::open(rings[static_cast<size_t>(link.peer)]);
        if (!ring) return false;
        link.staging.packed = link.staging.sent = wrap(ring, 0);
      } else if (link.route == (link.sends ? Route::push : Route::pull)) {
        const PartEntry& entry = link.sends ? directory[link.peer].dst : directory[link.peer].src;
        const auto window = Window::open(entry.window);
        if (!window) return false;
        futhark_rt_view& view = (link.sends ? link.dst : link.src).view;
        view.buffer = wrap(window, entry.window_offset % entry.element_bytes);
        view.offset = entry.window_offset / entry.element_bytes;
      }
    }
    return true;
  }

  template <class Make>
  futhark_rt_buffer* keep(const Make& make) {
    futhark_rt_buffer* buffer = nullptr;
    detail::check(request_.context, make(&buffer));
    return wiring_.buffers.emplace_back(buffer, futhark_rt_buffer_free).get();
  }

  futhark_rt_buffer* allocate(futhark_rt_space space, int64_t bytes) {
    return keep([&](auto out) {
      return futhark_rt_buffer_new(request_.context, space, static_cast<size_t>(bytes), out);
    });
  }

  futhark_rt_buffer* wrap(const std::shared_ptr<Window>& window, int64_t skipped_bytes) {
    wiring_.windows.push_back(window);
    return keep([&](auto out) {
      return futhark_rt_buffer_wrap(request_.context, FUTHARK_RT_HOST,
                                    reinterpret_cast<futhark_rt_handle>(window->data() + skipped_bytes),
                                    static_cast<size_t>(window->id().bytes - skipped_bytes), out);
    });
  }

  Transport& transport_;
  int rank_;
  Request request_;
  Wiring wiring_;
};

}  // namespace

Wiring wire_up(Transport& transport, const std::function<Request()>& make_request) {
  return Planner(transport).plan(make_request);
}

}  // namespace futhark_rt::mpi
