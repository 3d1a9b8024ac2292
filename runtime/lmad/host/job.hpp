// What the host strategies share. Each has a file of its own.
#pragma once

#include <cstring>

#include "lmad/host/host_copy.hpp"

namespace futhark_rt::lmad {

struct HostJob {
  const Layout& layout;
  std::byte* dst;  // both include the layout's offset
  const std::byte* src;
  const HostKernels& kernels;
  const HostTuning& tuning;
  Threads* threads;  // null if the copy is too small to share
  bool streaming;
  Conversion conversion;
  Converter converter;

  // How many pieces keep every thread busy to the end.
  int64_t wanted_pieces() const {
    constexpr int64_t kPiecesPerThread = 8;
    if (threads == nullptr) return 1;
    return std::min(threads->count() * kPiecesPerThread,
                    conversion.traffic(layout.bytes()) / tuning.bytes_per_thread);
  }

  // Covers [0, count) with calls of body(begin, end).
  template <class Body>
  void share(int64_t count, const Body& body) const {
    const auto run = [&](int64_t begin, int64_t end) {
      body(begin, end);
      if (streaming) kernels.fence();
    };
    const int64_t pieces = std::min(count, wanted_pieces());
    if (pieces <= 1) return run(0, count);
    const auto edge = [&](int64_t piece) { return count / pieces * piece + std::min(piece, count % pieces); };
    threads->for_each(pieces, [&](int64_t piece) { run(edge(piece), edge(piece + 1)); });
  }

  // Writes at one of the layout's destination offsets. Like it, `bytes` counts in the source's type.
  void put(Writer& writer, int64_t offset, const std::byte* from, int64_t bytes) const {
    if (!conversion) return put_bytes(writer, dst + offset, from, bytes);
    kernels.put_converted(streaming ? &writer : nullptr, converter, dst + conversion.scaled(offset), from,
                          bytes >> converter.from_shift);
  }

  void put_bytes(Writer& writer, std::byte* to, const std::byte* from, int64_t bytes) const {
    if (streaming) {
      kernels.put(writer, to, from, bytes);
    } else {
      std::memcpy(to, from, static_cast<size_t>(bytes));
    }
  }
};

// Up to here, copy_strided() moves a row without a call.
inline constexpr int64_t kMaxShortRowBytes = 64;

void copy_rows(const HostJob& job);
void copy_fill(const HostJob& job);
void copy_tiled(const HostJob& job);
void copy_strided(const HostJob& job);
// Returns false, having done nothing, if no short shuffle program exists. `compiled` may be null.
bool try_copy_shuffled(const HostJob& job, const Shuffler* compiled);

// copy_rows() and copy_strided() only move bytes. These take their places in a conversion.
void convert_rows(const HostJob& job);
void convert_strided(const HostJob& job);

}  // namespace futhark_rt::lmad
