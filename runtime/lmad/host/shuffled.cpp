// Interleaving, reversing and other short patterns. The pattern of one small destination block is compiled
// into a byte-shuffle program, which is then stepped along the next dimension.
#include <bit>
#include <cstdlib>
#include <numeric>

#include "lmad/host/job.hpp"
#include "lmad/odometer.hpp"

namespace futhark_rt::lmad {
namespace {

constexpr int64_t kMaxBlockBytes = 2048;
constexpr int64_t kMaxWindows = 16;
// Short enough for the stores of one chunk to overlap the loads of the next.
constexpr int64_t kChunkBytes = 1024;
constexpr int64_t kPrefetchBytes = 4096;
constexpr int64_t kMaxSiblings = 32;
// A program takes microseconds to compile, and about as long per byte of its block as this many take to copy.
constexpr int64_t kMinBlocks = 64;

class Shuffler {
 public:
  explicit Shuffler(const HostJob& job)
      : job_(job), vector_(job.kernels.shuffle_bytes), outer_(job.layout.dims) {}

  bool prepare() {
    if (vector_ == 0 || !choose_block() || !compile()) return false;
    // Dimensions that read between the steps, such as colour channels, are visited while the chunk is in
    // cache.
    for (int i = 0; i < outer_.size();) {
      const Dim dim = outer_[i];
      if (std::abs(dim.src) < std::abs(along_.src) && siblings_.count() * dim.extent <= kMaxSiblings) {
        siblings_.push_back(dim);
        outer_.erase(i);
      } else {
        ++i;
      }
    }
    chunk_steps_ = std::max(kChunkBytes / program_.dst_step, int64_t{1});
    chunk_ = chunk_steps_ * step_;
    chunks_ = (along_.extent - step_) / chunk_ + 1;
    last_chunk_steps_ = (along_.extent - (chunks_ - 1) * chunk_) / step_;
    if (job_.streaming) list_prefetches();
    return true;
  }

  int64_t chunks() const { return chunks_ * outer_.count(); }

  void run(int64_t begin, int64_t end) const {
    alignas(kLine) std::array<std::byte, 2 * kMaxBlockBytes + kChunkBytes + kLine> staging;
    std::array<Writer, kMaxSiblings> writers;
    const auto siblings = static_cast<size_t>(siblings_.count());
    const size_t share = (prefetches_.size() + siblings - 1) / siblings;
    const int64_t lead =
        ceil_div(kPrefetchBytes, std::min(chunk_, along_.extent) * along_.dst * siblings_.count());
    Cursor ahead = cursor_at(begin + lead);
    Odometer sibling(siblings_);
    for (Cursor at = cursor_at(begin); begin < end; ++begin, advance(at)) {
      const Odometer& outer = at.outer;
      const int64_t first = at.chunk * chunk_;
      const bool last = at.chunk + 1 == chunks_;
      const int64_t count = last ? along_.extent - first : chunk_;
      const int64_t steps = last ? last_chunk_steps_ : chunk_steps_;
      const std::byte* later = job_.src + ahead.outer.src + ahead.chunk * chunk_ * along_.src;
      advance(ahead);
      for (size_t i = 0; i < siblings; ++i, sibling.advance()) {
        for (size_t line = i * share; line < std::min((i + 1) * share, prefetches_.size()); ++line)
          __builtin_prefetch(later + prefetches_[line], 0, 2);
        const std::byte* src = job_.src + outer.src + sibling.src + first * along_.src;
        job_.kernels.shuffle(program_, staging.data(), src, steps);
        // A remainder is covered by one more step that overlaps the one before.
        if (const int64_t tail = count - step_; steps * step_ != count)
          job_.kernels.shuffle(program_, staging.data() + tail * along_.dst, src + tail * along_.src, 1);
        job_.put(writers[i], job_.dst + outer.dst + sibling.dst + first * along_.dst, staging.data(),
                 count * along_.dst);
      }
    }
    for (size_t i = 0; i < siblings; ++i) job_.kernels.flush(writers[i]);
  }

 private:
  struct Cursor {
    Odometer outer;
    int64_t chunk;
  };

  Cursor cursor_at(int64_t index) const { return {Odometer(outer_, index / chunks_), index % chunks_}; }

  void advance(Cursor& cursor) const {
    if (++cursor.chunk < chunks_) return;
    cursor.chunk = 0;
    cursor.outer.advance();
  }

  // One address in each source line of a chunk.
  void list_prefetches() {
    Odometer sibling(siblings_);
    for (int64_t i = siblings_.count(); i > 0; --i, sibling.advance())
      for (int64_t step = 0; step < (chunks_ > 1 ? chunk_steps_ : last_chunk_steps_); ++step)
        for (const int64_t offset : offsets_)
          prefetches_.push_back(sibling.src + step * program_.src_step + offset);
    std::sort(prefetches_.begin(), prefetches_.end());
    std::vector<int64_t> lines;
    for (const int64_t offset : prefetches_)
      if (lines.empty() || offset >= lines.back() + kLine)
        lines.push_back(lines.empty() ? offset : std::max(lines.back() + kLine, offset - kLine + 1));
    prefetches_ = std::move(lines);
  }

  // The block is some whole inner dimensions and `step_` entries of the next, contiguous in the destination.
  bool choose_block() {
    block_.element = job_.layout.element;
    while (outer_.size() > 1 && outer_[1].dst == outer_[0].dst * outer_[0].extent &&
           outer_[1].dst <= kChunkBytes) {
      block_.dims.push_back(outer_[0]);
      outer_.erase(0);
    }
    along_ = outer_[0];
    outer_.erase(0);

    // Prefer a whole number of vectors. Otherwise the last one is partly wasted.
    const int64_t most = std::min(along_.extent, kMaxBlockBytes / along_.dst);
    step_ = std::min(vector_ / std::gcd(vector_, along_.dst), most);
    block_.dims.push_back({step_, along_.dst, along_.src});
    // Windows stay inside the block's own source span, so it must hold one.
    const auto too_short = [&] { return block_.src_span().end - block_.src_span().begin < vector_; };
    while (too_short() && step_ < most)
      block_.dims[block_.dims.size() - 1].extent = step_ = std::min(2 * step_, most);
    return !too_short() && job_.layout.bytes() >= kMinBlocks * std::max(block_.bytes(), kLine);
  }

  // Covers the sources of one vector greedily, lowest address first.
  std::vector<int64_t> windows_for(std::span<const int64_t> sources) const {
    std::vector<int64_t> sorted(sources.begin(), sources.end());
    std::sort(sorted.begin(), sorted.end());
    const int64_t highest = block_.src_span().end - vector_;
    std::vector<int64_t> windows;
    for (const int64_t source : sorted)
      if (windows.empty() || source >= windows.back() + vector_) windows.push_back(std::min(source, highest));
    return windows;
  }

  bool compile() {
    const int64_t bytes = block_.bytes();
    std::vector<int64_t> sources;
    sources.reserve(static_cast<size_t>(bytes));
    for (Odometer at(block_.dims); std::ssize(sources) < bytes; at.advance())
      for (int64_t byte = 0; byte < block_.element; ++byte) sources.push_back(at.src + byte);
    const auto sources_of = [&](int64_t vector) {
      return std::span(sources).subspan(static_cast<size_t>(vector * vector_),
                                        static_cast<size_t>(std::min(vector_, bytes - vector * vector_)));
    };

    const int64_t vectors = ceil_div(bytes, vector_);
    std::vector<std::vector<int64_t>> windows;
    int64_t most = 0;
    for (int64_t vector = 0; vector < vectors; ++vector)
      most = std::max(most, std::ssize(windows.emplace_back(windows_for(sources_of(vector)))));
    if (most > kMaxWindows) return false;

    controls_.resize(static_cast<size_t>(ceil_div(vectors * most * vector_, kLine)));
    auto* const controls = reinterpret_cast<std::byte*>(controls_.data());
    std::byte* control = controls;
    for (int64_t vector = 0; vector < vectors; ++vector) {
      std::vector<int64_t>& starts = windows[static_cast<size_t>(vector)];
      starts.resize(static_cast<size_t>(most), starts.back());  // a repeated window changes nothing
      for (const int64_t start : starts) {
        offsets_.push_back(start);
        std::fill_n(control, vector_, std::byte{0x80});
        for (int64_t i = 0; const int64_t source : sources_of(vector)) {
          if (source >= start && source < start + vector_)
            control[i] = static_cast<std::byte>(source - start);
          ++i;
        }
        control += vector_;
      }
    }
    const int64_t src_step = step_ * along_.src;
    program_ = {offsets_.data(), controls, vectors, most, bytes, src_step};
    return true;
  }

  const HostJob& job_;
  int64_t vector_;
  Layout block_;
  Dim along_{};
  Dims siblings_;
  Dims outer_;
  int64_t step_ = 0;   // entries of along_ per block
  int64_t chunk_ = 0;  // entries of along_ per chunk
  int64_t chunks_ = 0;
  int64_t chunk_steps_ = 0;
  int64_t last_chunk_steps_ = 0;
  std::vector<int64_t> prefetches_;
  std::vector<int64_t> offsets_;
  std::vector<Line> controls_;
  ShuffleProgram program_{};
};

}  // namespace

bool try_copy_shuffled(const HostJob& job) {
  if (job.layout.bytes() < kMinBlocks * kLine) return false;
  Shuffler shuffler(job);
  if (!shuffler.prepare()) return false;
  job.share(shuffler.chunks(), [&](int64_t begin, int64_t end) { shuffler.run(begin, end); });
  return true;
}

}  // namespace futhark_rt::lmad
