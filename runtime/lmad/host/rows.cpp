// Copies whose destination runs need no rearranging: flat, rows and fill.
#include "lmad/host/job.hpp"
#include "lmad/odometer.hpp"

namespace futhark_rt::lmad {
namespace {

// Shares `units` units of each run of `dims` among the threads. Calls body(position, first, count, writer).
template <class Body>
void share_runs(const HostJob& job, const Dims& dims, int64_t units, const Body& body) {
  job.share(dims.count() * units, [&](int64_t begin, int64_t end) {
    Writer writer;
    for (Odometer at(dims, begin / units); begin < end; at.advance()) {
      const int64_t first = begin % units;
      const int64_t count = std::min(units - first, end - begin);
      body(at, first, count, writer);
      begin += count;
    }
    job.kernels.flush(writer);
  });
}

void stream_short_rows(const HostJob& job, int64_t begin, int64_t end) {
  constexpr int64_t kBatch = 256;
  constexpr int64_t kLookaheadBytes = 4096;
  constexpr int64_t kMaxLookahead = 32;
  const int64_t bytes = job.layout.element;
  const int64_t lookahead = std::min(ceil_div(kLookaheadBytes, bytes), kMaxLookahead);
  std::array<int64_t, kBatch + kMaxLookahead> dst_offsets;
  std::array<int64_t, kBatch + kMaxLookahead> src_offsets;
  Writer writer;
  for (; begin < end; begin += kBatch) {
    const int64_t rows = std::min(kBatch, end - begin);
    Odometer(job.layout.dims, begin).take<&Dim::dst>(dst_offsets.data(), rows + lookahead);
    Odometer(job.layout.dims, begin).take<&Dim::src>(src_offsets.data(), rows + lookahead);
    job.kernels.put_rows(writer,
                         {job.dst, job.src, dst_offsets.data(), src_offsets.data(), rows, lookahead, bytes});
  }
  job.kernels.flush(writer);
}

}  // namespace

void copy_rows(const HostJob& job) {
  const Layout& layout = job.layout;
  const int64_t rows = layout.dims.count();
  if (job.streaming && rows >= 4 * job.wanted_pieces())
    return job.share(rows, [&](int64_t begin, int64_t end) { stream_short_rows(job, begin, end); });
  constexpr int64_t kManyRows = 64;
  if (!job.streaming && rows >= kManyRows && layout.element <= kMaxShortRowBytes) return copy_strided(job);
  if (!job.streaming && job.threads == nullptr) {
    Odometer at(layout.dims);
    for (int64_t row = 0; row < rows; ++row, at.advance())
      std::memmove(job.dst + at.dst, job.src + at.src, static_cast<size_t>(layout.element));
    return;
  }
  share_runs(job, layout.dims, layout.element,
             [&](const Odometer& at, int64_t first, int64_t bytes, Writer& writer) {
               std::byte* dst = job.dst + at.dst + first;
               const std::byte* src = job.src + at.src + first;
               if (!job.streaming) return job.put_bytes(writer, dst, src, bytes);
               const std::array<int64_t, 2> offsets{};
               job.kernels.put_rows(writer, {dst, src, offsets.data(), offsets.data(), 1, 1, bytes});
             });
}

void copy_fill(const HostJob& job) {
  constexpr int64_t kPatternBytes = 2048;
  const int64_t element = job.conversion.scaled(job.layout.element);
  FUTHARK_RT_INVARIANT(element <= kPatternBytes);
  Dims outer = job.layout.dims;
  outer.erase(0);
  share_runs(job, outer, job.layout.dims[0].extent,
             [&](const Odometer& at, int64_t first, int64_t count, Writer& writer) {
               alignas(kLine) std::array<std::byte, kPatternBytes> pattern;
               const int64_t length = std::min(count, kPatternBytes / element) * element;
               if (job.conversion) {
                 job.kernels.put_converted(nullptr, job.converter, pattern.data(), job.src + at.src,
                                           element >> job.converter.to_shift);
               } else {
                 std::memcpy(pattern.data(), job.src + at.src, static_cast<size_t>(element));
               }
               for (int64_t have = element; have < length; have *= 2)
                 std::memcpy(pattern.data() + have, pattern.data(),
                             static_cast<size_t>(std::min(have, length - have)));
               std::byte* dst = job.dst + job.conversion.scaled(at.dst) + first * element;
               for (int64_t done = 0; done < count * element; done += length)
                 job.put_bytes(writer, dst + done, pattern.data(), std::min(length, count * element - done));
             });
}

}  // namespace futhark_rt::lmad
