#include "mpi/directory.hpp"

#include <futhark_rt/extension.h>

#include <algorithm>

#include "mpi/agreement.hpp"

namespace futhark_rt::mpi {
namespace {

// A rank's numbers are the origin, shape and strides of its destination, those of its source, and the
// periods.
constexpr size_t kPeriodsRow = 6;
constexpr size_t kRows = 7;

// Reached only by a destination that is many periods long in several dimensions.
constexpr int64_t kMaxRegions = 1 << 20;

PartEntry part_entry(const std::optional<LocalPart>& part) {
  PartEntry entry{};
  if (!part) return entry;
  const futhark_rt_view& view = part->array.view;
  entry.exists = true;
  entry.on_device = is_on_device(part->array);
  entry.has_gaps = part->fields.has_value();
  entry.type = part->array.type;
  entry.element_bytes = view.element_bytes;
  entry.type_name = fixed_text<sizeof entry.type_name>(part->type_name);
  if (entry.on_device ||
      count_regions(part->box(), part->box(), std::vector<int64_t>(part->origin.size())) == 0)
    return entry;
  entry.address = address_of(part->array);
  if (const auto window = Window::holding(entry.address)) {
    entry.window = window->id();
    entry.window_offset = static_cast<int64_t>(entry.address - reinterpret_cast<uintptr_t>(window->data()));
  }
  return entry;
}

// The kernel pins each run's pages by itself, on one thread.
int64_t shortest_read(const Request& request, int64_t used_bytes) {
  constexpr int64_t kLongRunBytes = 8 << 10;
  const int mode = futhark_rt_optimisation_mode(request.context, "peer_reads");
  if (mode < 0 || request.memory_limit - used_bytes < 4 * kReadPieceBytes) return 0;
  if (mode > 0) return 1;
  return device_info(request.context).threads == 1 ? kLongRunBytes : 0;
}

bool has_part(const RankEntry& entry) { return entry.dst.exists || entry.src.exists; }

bool same_type(const PartEntry& a, const PartEntry& b) {
  return a.type == b.type && a.element_bytes == b.element_bytes && a.type_name == b.type_name;
}

// Returns the first such part, if any rank has one.
const PartEntry* check_same_type(const std::vector<RankEntry>& entries, PartEntry RankEntry::*side,
                                 std::string_view name) {
  std::optional<size_t> first;
  for (size_t rank = 0; rank < entries.size(); ++rank) {
    const PartEntry& part = entries[rank].*side;
    if (!part.exists) continue;
    if (!first) first = rank;
    if (!same_type(part, entries[*first].*side))
      refuse("rank {}: the type of its {} is {}, and that of rank {} is {}", rank, name,
             part.type_name.data(), *first, (entries[*first].*side).type_name.data());
  }
  return first ? &(entries[*first].*side) : nullptr;
}

}  // namespace

RankEntry Directory::entry_of(const Request& request, std::string_view machine, int64_t used_bytes) {
  return {request.messages_only ? 0 : std::hash<std::string_view>{}(machine) | 1,
          this_process(),
          shortest_read(request, used_bytes),
          futhark_rt_optimisation_mode(request.context, "sent_runs"),
          static_cast<int>(request.periods->size()),
          part_entry(request.dst),
          part_entry(request.src)};
}

std::vector<int64_t> Directory::numbers_of(const Request& request, int dimensions) {
  std::vector<int64_t> numbers;
  const auto append = [&](Indices row) {
    const size_t end = numbers.size() + static_cast<size_t>(dimensions);
    numbers.insert(numbers.end(), row.begin(), row.end());
    numbers.resize(end);
  };
  for (const auto* part : {&request.dst, &request.src}) {
    const Box box = *part ? (*part)->box() : Box{};
    for (const Indices row : {box.origin, box.shape, box.strides}) append(row);
  }
  append(*request.periods);
  return numbers;
}

Directory::Directory(std::vector<RankEntry> entries) : entries_(std::move(entries)) {
  const auto first = std::find_if(entries_.begin(), entries_.end(), has_part);
  if (first == entries_.end()) return;
  dimensions_ = first->dimensions;
  for (auto entry = first; entry != entries_.end(); ++entry)
    if (has_part(*entry) && entry->dimensions != dimensions_)
      refuse("rank {}: its arrays have {} dimensions, and those of rank {} have {}", entry - entries_.begin(),
             entry->dimensions, first - entries_.begin(), dimensions_);
  const PartEntry* dst = check_same_type(entries_, &RankEntry::dst, "dst");
  const PartEntry* src = check_same_type(entries_, &RankEntry::src, "src");
  if (dst != nullptr && src != nullptr && (dst->type == kRawBytes || src->type == kRawBytes) &&
      !same_type(*dst, *src))
    refuse("every rank's src has the type {}, which cannot be converted to dst's {}", src->type_name.data(),
           dst->type_name.data());
}

void Directory::set_numbers(std::vector<int64_t> of_all_ranks) {
  numbers_ = std::move(of_all_ranks);
  std::optional<int> first;
  for (int rank = 0; rank < std::ssize(entries_); ++rank) {
    if (!has_part((*this)[rank])) continue;
    if (!first) first = rank;
    const Indices periods = row(rank, kPeriodsRow);
    const Indices expected = row(*first, kPeriodsRow);
    if (!std::equal(periods.begin(), periods.end(), expected.begin()))
      refuse("rank {}: its periods are ({}), and those of rank {} are ({})", rank, fmt::join(periods, ", "),
             *first, fmt::join(expected, ", "));
  }
}

Indices Directory::row(int rank, size_t index) const {
  const auto length = static_cast<size_t>(dimensions_);
  return Indices(numbers_).subspan((static_cast<size_t>(rank) * kRows + index) * length, length);
}

Box Directory::box(int rank, size_t first_row) const {
  return {row(rank, first_row), row(rank, first_row + 1), row(rank, first_row + 2)};
}

std::vector<Neighbour> Directory::neighbours_of(int rank) const {
  const auto size = static_cast<int>(entries_.size());
  const Indices periods = row(rank, kPeriodsRow);
  for (int peer = 0; peer < size && (*this)[rank].src.exists; ++peer)
    if (peer != rank && (*this)[peer].src.exists && count_regions(src_box(rank), src_box(peer), periods) > 0)
      refuse("its src overlaps that of rank {}", peer);

  std::vector<Neighbour> neighbours;
  int64_t regions = 0;
  const auto consider = [&](int sender, int receiver) {
    if (!(*this)[sender].src.exists || !(*this)[receiver].dst.exists) return;
    const int64_t count = count_regions(dst_box(receiver), src_box(sender), periods);
    if (count == 0) return;
    if ((regions += count) > kMaxRegions)
      refuse("the periods cut what it sends and receives into more than {} boxes", kMaxRegions);
    std::vector<Region> common = find_regions(dst_box(receiver), src_box(sender), periods);
    neighbours.push_back({sender == rank ? receiver : sender, sender == rank, route(sender, receiver, common),
                          std::move(common)});
  };
  consider(rank, rank);
  for (int step = 1; step < size; ++step) {
    consider(rank, (rank + step) % size);
    consider((rank + size - step) % size, rank);
  }
  return neighbours;
}

Route Directory::route(int sender, int receiver, const std::vector<Region>& regions) const {
  const RankEntry& from = (*this)[sender];
  const RankEntry& to = (*this)[receiver];
  if (sender == receiver) return Route::own;
  if (from.machine == 0 || from.machine != to.machine || from.src.on_device || to.dst.on_device)
    return Route::message;
  if (from.src.window.bytes > 0) return Route::pull;
  if (to.dst.window.bytes > 0 && !to.dst.has_gaps) return Route::push;
  return is_worth_reading(sender, receiver, regions) ? Route::read : Route::ring;
}

bool Directory::is_worth_reading(int sender, int receiver, const std::vector<Region>& regions) const {
  const int64_t shortest = (*this)[receiver].shortest_read;
  const int64_t piece_elements = kReadPieceBytes / (*this)[sender].src.element_bytes;
  if (shortest == 0 || piece_elements == 0) return false;
  const Indices strides = src_box(sender).strides;
  const PackingOrder order(strides);
  return std::all_of(regions.begin(), regions.end(), [&](const Region& region) {
    const auto tile = tile_shape_for(region.shape, dst_box(receiver).strides, strides, piece_elements);
    return order.run_elements(tile, order.run_dimensions(tile, strides)) *
               (*this)[sender].src.element_bytes >=
           shortest;
  });
}

void Directory::read_no_process() {
  for (RankEntry& entry : entries_) entry.shortest_read = 0;
}

void Directory::share_no_memory() {
  for (RankEntry& entry : entries_) entry.machine = 0;
}

}  // namespace futhark_rt::mpi
