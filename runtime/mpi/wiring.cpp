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
// The buffer for each direction holds this many of the largest pieces.
constexpr int64_t kBufferedPieces = 4;
// A message of its own for a run may cost less than packing this much.
constexpr int64_t kSentRunBytes = 16 << 10;
// Up to here, a piece that can go as the run starts is worth more than one that is not packed.
constexpr int64_t kAlwaysPackedBytes = 128 << 10;
// Between pieces of its own part a rank looks after its peers.
constexpr int64_t kOwnPieceBytes = 1 << 20;
constexpr int64_t kMaxMessageBytes = 1 << 30;
// A destination this large would not stay in the cache anyway.
constexpr int64_t kStreamingBytes = 4 << 20;
// A rank's window has its gate, and then its slots.
constexpr int64_t kGateBytes = kCacheLineBytes;

// With no buffer yet.
Array array_of_peer(const PartEntry& entry, const Box& box) {
  Array array{
      {sizeof(futhark_rt_view), nullptr, entry.element_bytes, 0, static_cast<int>(box.shape.size()), {}, {}},
      entry.type};
  std::copy(box.shape.begin(), box.shape.end(), array.view.shape);
  std::copy(box.strides.begin(), box.strides.end(), array.view.strides);
  return array;
}

// So that the next piece starts with a cache line and with an element.
int64_t padded(int64_t bytes, int64_t element_bytes) {
  const int64_t unit = std::lcm(element_bytes, kCacheLineBytes);
  return (bytes + unit - 1) / unit * unit;
}

bool has_slots(Route route) { return route == Route::ring || route == Route::pull || route == Route::push; }

bool has_long_runs(const Traffic& traffic) {
  if (traffic.travelling().type != traffic.src.type ||
      traffic.pieces.elements() * traffic.element_bytes() <= kAlwaysPackedBytes)
    return false;
  const auto& cuts = traffic.pieces.cuts();
  return std::all_of(cuts.begin(), cuts.end(), [&](const Pieces::Cut& cut) {
    const size_t dimensions = traffic.order.run_dimensions(cut.tile_shape, traffic.src.strides());
    return traffic.order.run_elements(cut.tile_shape, dimensions) * traffic.element_bytes() >= kSentRunBytes;
  });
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
    check_request(request);
    wiring_.context = request.context;
    for (const auto* part : {&request.dst, &request.src})
      wiring_.uses_device = wiring_.uses_device || (*part && is_on_device((*part)->array));
    wiring_.operands = Operands(std::move(request));
    wiring_.extra_bytes = wiring_.operands.planned_copy_bytes();
    request_ = wiring_.operands.current();
    return Directory::entry_of(request_, transport_.machine(), wiring_.extra_bytes);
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
    std::shared_ptr<Window> window;
    const std::vector<WindowId> windows = together(transport_, [&] {
      for (Neighbour& neighbour : neighbours) add_traffic(directory, std::move(neighbour), sizes);
      window = stage_links();
      stage_reads();
      stage_messages();
      return window ? window->id() : WindowId{};
    });
    const std::vector<Obstacle> obstacles = together(transport_, [&] {
      if (!map_leaders(windows)) return Obstacle::cannot_map;
      return can_read_leaders() ? Obstacle::none : Obstacle::cannot_read;
    });
    if (window) window->close_to_peers();
    return *std::max_element(obstacles.begin(), obstacles.end());
  }

  static bool is_read_here(const Neighbour& neighbour) {
    return neighbour.route == Route::read && !neighbour.is_receiver;
  }

  // Each link has slots of its own, so that none ever waits for another. Messages share theirs.
  PieceSizes choose_piece_sizes(const std::vector<Neighbour>& neighbours) const {
    std::array<int64_t, 2> message_slots{};
    int64_t ring_slots = 0;
    for (const Neighbour& neighbour : neighbours) {
      if (neighbour.route == Route::message) message_slots[neighbour.is_receiver ? 1 : 0] = kSlots;
      if (has_slots(neighbour.route) && neighbour.is_receiver != (neighbour.route == Route::push))
        ring_slots += kSlots;
    }
    const auto share = [](int64_t bytes, int64_t ways) {
      return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes / std::max<int64_t>(ways, 1))));
    };
    const int64_t slots = message_slots[0] + message_slots[1] + ring_slots;
    const int64_t room =
        std::min(share(request_.memory_limit - wiring_.extra_bytes, slots), kMaxMessageBytes);
    return {room, std::max(share(kAllRingsBytes * threads(), ring_slots), kMinRingPieceBytes)};
  }

  void add_traffic(const Directory& directory, Neighbour neighbour, const std::vector<PieceSizes>& sizes) {
    const int sender = neighbour.is_receiver ? rank_ : neighbour.peer;
    const int receiver = neighbour.is_receiver ? neighbour.peer : rank_;
    const PartEntry& from = directory[sender].src;
    const PartEntry& to = directory[receiver].dst;
    const Route route = neighbour.route;
    Traffic traffic{request_.context,
                    neighbour.peer,
                    neighbour.is_receiver,
                    route,
                    receiver == rank_ ? request_.dst->array : array_of_peer(to, directory.dst_box(receiver)),
                    sender == rank_ ? request_.src->array : array_of_peer(from, directory.src_box(sender)),
                    PackingOrder(directory.src_box(sender).strides)};
    traffic.streams = !to.on_device && bytes_of(traffic.dst.view) >= kStreamingBytes;
    if (receiver == rank_) traffic.dst_fields = request_.dst->fields;

    const int leader = route == Route::push ? receiver : sender;
    const int64_t element_bytes = traffic.element_bytes();
    const bool on_device = from.on_device || to.on_device;
    int64_t wanted = sizes[static_cast<size_t>(leader)].ring_bytes;
    if (route == Route::own) wanted = on_device ? INT64_MAX : kOwnPieceBytes * threads();
    if (route == Route::read) wanted = kReadPieceBytes;
    if (route == Route::message) wanted = on_device ? kDeviceMessageBytes : kMessageBytes;
    int64_t room = INT64_MAX;
    const auto needs_slots_on = [&](int rank) {
      const int64_t room_there = sizes[static_cast<size_t>(rank)].room_bytes;
      if (rank == rank_ && room_there < element_bytes)
        refuse("a memory_limit of {} leaves no room for elements of {} bytes to and from each neighbour",
               request_.memory_limit, element_bytes);
      room = std::min(room, room_there);
    };
    if (has_slots(route) || route == Route::message) needs_slots_on(leader);
    if (route == Route::message) needs_slots_on(receiver);
    traffic.pieces = {std::move(neighbour.regions), traffic.dst.strides(), traffic.src.strides(),
                      std::max<int64_t>(std::min(room, wanted) / element_bytes, 1)};

    Routes& routes = wiring_.routes;
    if (route == Route::own) {
      routes.own = std::move(traffic);
    } else if (route == Route::message) {
      const int mode = directory[receiver].runs_mode;
      const bool may_go_in_runs =
          !on_device && mode >= 0 && directory[sender].runs_mode >= 0 && has_long_runs(traffic);
      (traffic.sends ? routes.outgoing : routes.incoming)
          .consignments.push_back(
              {std::move(traffic), from.on_device, may_go_in_runs, may_go_in_runs && mode == 0});
    } else {
      const int64_t largest = traffic.pieces.largest() * element_bytes;
      LinkSetup& link = routes.links.emplace_back(LinkSetup{std::move(traffic)});
      link.leader = route == Route::push ? to : from;
      link.process = directory[leader].process;
      if (has_slots(route))
        link.slot_bytes = padded(largest, element_bytes) <= room ? padded(largest, element_bytes) : largest;
    }
  }

  // Null if this rank leads no link, or can have no window. A peer then finds nothing to map.
  std::shared_ptr<Window> stage_links() {
    std::vector<LinkSetup>& links = wiring_.routes.links;
    if (std::none_of(links.begin(), links.end(), std::mem_fn(&LinkSetup::leads))) return nullptr;
    int64_t bytes = 0;
    const auto lay_out = [&](bool rings) {
      for (LinkSetup& link : links) {
        if (!link.leads() || (link.traffic.route == Route::ring) != rings) continue;
        link.slots.offset = bytes;
        bytes += std::min(kSlots, link.traffic.pieces.count()) * link.slot_bytes;
      }
      return static_cast<size_t>(kGateBytes + bytes);
    };
    // The other routes have slots only for runs on other arrays.
    const size_t used_bytes = lay_out(true);
    const size_t window_bytes = lay_out(false);
    wiring_.extra_bytes += bytes;
    std::shared_ptr<Window> window;
    if (attempt([&] { window = Window::create(window_bytes, used_bytes); }).status != FUTHARK_RT_OK)
      return nullptr;
    wiring_.gate = Gate(window->data());
    futhark_rt_buffer* slots = wrap(window, kGateBytes);
    for (LinkSetup& link : links)
      if (link.leads()) link.slots.buffer = slots;
    return window;
  }

  // A link has finished with a piece before any other reads one, so they share a buffer.
  void stage_reads() {
    futhark_rt_buffer* buffer = nullptr;
    for (LinkSetup& link : wiring_.routes.links) {
      if (link.traffic.route != Route::read || link.leads()) continue;
      if (buffer == nullptr) buffer = allocate(FUTHARK_RT_HOST, kReadPieceBytes);
      link.slots.buffer = buffer;
    }
  }

  void stage_messages() {
    Routes& routes = wiring_.routes;
    routes.incoming.in_place_mode = futhark_rt_optimisation_mode(request_.context, "receives_in_place");
    const bool goes_both_ways =
        !routes.outgoing.consignments.empty() && !routes.incoming.consignments.empty();
    const int64_t room = (request_.memory_limit - wiring_.extra_bytes) / (goes_both_ways ? 2 : 1);
    for (MessengerSetup* messenger : {&routes.incoming, &routes.outgoing}) {
      const int64_t bytes = messenger->buffer_bytes = std::min(room, bytes_wanted_by(*messenger));
      if (bytes == 0) continue;
      wiring_.extra_bytes += bytes;
      const bool sends = messenger == &routes.outgoing;
      const bool on_device = is_on_device((sends ? request_.src : request_.dst)->array);
      messenger->packed = messenger->sent =
          sends && !on_device ? allocate_outgoing(bytes)
                              : allocate(on_device ? FUTHARK_RT_DEVICE : FUTHARK_RT_HOST, bytes);
      if (on_device && !(transport_.takes_cuda_memory() && device_info(request_.context).cuda_ordinal >= 0))
        messenger->sent = keep([&](auto out) {
          return futhark_rt_buffer_new_pinned(request_.context, static_cast<size_t>(bytes), out);
        });
    }
  }

  static int64_t bytes_wanted_by(const MessengerSetup& messenger) {
    int64_t all = 0;
    int64_t largest = 0;
    for (const Consignment& consignment : messenger.consignments) {
      const Traffic& traffic = consignment.traffic;
      const int64_t bytes =
          padded(traffic.pieces.largest() * traffic.element_bytes(), traffic.element_bytes());
      all += bytes * traffic.pieces.count();
      largest = std::max(largest, bytes);
    }
    return std::min({all, static_cast<int64_t>(MessengerSetup::kMaxPieces) * largest,
                     kBufferedPieces * std::max(largest, kMessageBytes)});
  }

  bool map_leaders(const std::vector<WindowId>& windows) {
    for (LinkSetup& link : wiring_.routes.links) {
      if (link.leads()) continue;
      Traffic& traffic = link.traffic;
      const auto window = Window::open(windows[static_cast<size_t>(traffic.peer)]);
      if (!window) return false;
      link.gate = Gate(window->data());
      futhark_rt_buffer* slots = wrap(window, kGateBytes);
      if (has_slots(traffic.route)) link.slots.buffer = slots;
      if (traffic.route != Route::pull && traffic.route != Route::push) continue;
      const auto array = Window::open(link.leader.window);
      if (!array) return false;
      (traffic.sends ? traffic.dst : traffic.src).view.buffer =
          wrap(array, link.leader.window_offset % link.leader.element_bytes);
    }
    return true;
  }

  bool can_read_leaders() const {
    return std::all_of(wiring_.routes.links.begin(), wiring_.routes.links.end(), [](const LinkSetup& link) {
      return link.traffic.route != Route::read || link.leads() || can_read(link.process, link.leader.address);
    });
  }

  int64_t threads() const { return device_info(request_.context).threads; }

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

  futhark_rt_buffer* allocate_outgoing(int64_t bytes) {
    void* memory = std::aligned_alloc(kCacheLineBytes, static_cast<size_t>(padded(bytes, 1)));
    if (memory == nullptr) throw std::bad_alloc();
    wiring_.routes.outgoing_memory.reset(memory, std::free);
    return wrap(memory, bytes);
  }

  futhark_rt_buffer* wrap(void* memory, int64_t bytes) {
    return keep([&](auto out) {
      return futhark_rt_buffer_wrap(request_.context, FUTHARK_RT_HOST,
                                    reinterpret_cast<futhark_rt_handle>(memory), static_cast<size_t>(bytes),
                                    out);
    });
  }

  futhark_rt_buffer* wrap(const std::shared_ptr<Window>& window, int64_t skipped_bytes) {
    wiring_.windows.push_back(window);
    return wrap(window->data() + skipped_bytes, window->id().bytes - skipped_bytes);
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
