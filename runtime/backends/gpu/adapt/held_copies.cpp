#include "backends/gpu/adapt/held_copies.hpp"

#include "lmad/route.hpp"

namespace futhark_rt::core::adapt {

bool HeldCopies::suits(const Copy& copy) const {
  constexpr int kMaxRank = 3;
  // Longer rows leave the cache before their thread has come to their ends.
  constexpr int64_t kMaxRowBytes = 512;
  constexpr Handle kSourceAlignment = 16;  // as VARIANT_ALIGNED says
  const lmad::Layout& layout = copy.plan.layout();
  const bool is_on_device = copy.dst.on_device && copy.src.on_device && !copy.plan.conversion();
  const bool transposes =
      copy.plan.kind() == lmad::Kind::transpose || copy.plan.kind() == lmad::Kind::interleave;
  if (!is_on_device || !transposes || layout.dims.size() > kMaxRank || layout.dst != 0 ||
      layout.src_span().end > INT32_MAX ||
      (copy.src.memory + static_cast<Handle>(layout.src)) % kSourceAlignment != 0)
    return false;
  bool has_short_rows = false;
  for (const lmad::Dim& dim : layout.dims) {
    if (dim.src <= 0 || dim.src % layout.element != 0) return false;
    has_short_rows |=
        std::min(dim.src, dim.dst) == layout.element && dim.extent * layout.element <= kMaxRowBytes;
  }
  return has_short_rows && lmad::has_dense_dst(layout) && block_of(copy.dst.memory) == copy.dst.memory &&
         block_of(copy.src.memory) != copy.dst.memory;
}

bool HeldCopies::add(const Copy& copy) {
  constexpr size_t kMaxHeld = 6;
  const auto meets = [&](const Held& held) {
    return held.dst.memory == copy.dst.memory || held.dst.memory == block_of(copy.src.memory) ||
           block_of(held.src.memory) == copy.dst.memory;
  };
  if (awaits_frees() || copies_.size() == kMaxHeld || std::any_of(copies_.begin(), copies_.end(), meets))
    return false;
  copies_.push_back({copy.plan, copy.dst, copy.src, copy.provenance});
  state_ = State::awaits_launch;
  return true;
}

std::optional<size_t> HeldCopies::reader_of(const Held& copy, const Traits& traits,
                                            const futhark_rt_launch_desc& launch) const {
  std::optional<size_t> reader;
  const Handle source = block_of(copy.src.memory);
  for (size_t i = 0; i < traits.parameters.size(); ++i) {
    if (traits.parameters[i].kind != Parameter::Kind::pointer) continue;
    const Handle pointer = pointer_at(launch, i);
    const Handle block = block_of(pointer);
    const bool is_written = traits.parameters[i].is_written;
    if (is_written && block == source) return std::nullopt;
    if (block != copy.dst.memory) continue;
    if (is_written || reader || pointer != block) return std::nullopt;
    reader = i;
  }
  return reader;
}

std::optional<Folding> HeldCopies::folding_for(const Traits& traits, const futhark_rt_launch_desc& launch) {
  if (state_ != State::awaits_launch) return std::nullopt;
  Folding folding;
  for (Held& copy : copies_) {
    const std::optional<size_t> reader = reader_of(copy, traits, launch);
    copy.is_folded = reader.has_value();
    if (!reader) continue;
    const lmad::Layout& layout = copy.plan.layout();
    passes::gpu::Fold fold{*reader, layout.element, {}};
    for (const lmad::Dim& dim : layout.dims) fold.axes.push_back({dim.extent, dim.src / layout.element});
    folding.suffix += suffix_for(fold);
    folding.sources.push_back(copy.src.memory + static_cast<Handle>(layout.src));
    folding.bytes += layout.bytes();
  }
  return folding.sources.empty() ? std::nullopt : std::optional(std::move(folding));
}

void HeldCopies::hold(Kernel& kernel, const futhark_rt_launch_desc& launch, Folding folding, Variant& folded,
                      Variant* usual, StepChain::Launch queue) {
  queue_ = std::move(queue);
  launch_.add(kernel, launch);
  provenance_ = launch.provenance;
  folded.sources = std::move(folding.sources);
  folded_ = &folded;
  usual_ = usual;
  state_ = State::awaits_frees;
}

void HeldCopies::note_free(Handle block) {
  if (!awaits_frees()) return;
  for (Held& copy : copies_) copy.is_freed |= copy.dst.memory == block;
  if (std::all_of(copies_.begin(), copies_.end(),
                  [](const Held& copy) { return copy.is_freed || !copy.is_folded; }))
    queue(true);
}

void HeldCopies::close() {
  if (is_open()) queue(false);
}

void HeldCopies::queue(bool is_folded) {
  const auto forget = [](HeldCopies* self) {
    self->copies_.clear();
    self->launch_.clear();
    self->state_ = State::closed;
  };
  const std::unique_ptr<HeldCopies, decltype(forget)> forgotten(this, forget);
  for (const Held& copy : copies_)
    if (!is_folded || !copy.is_folded) route_({copy.plan, copy.dst, copy.src, copy.provenance});
  if (launch_.size() == 0) return;
  futhark_rt_launch_desc launch = launch_.launch(0);
  launch.provenance = provenance_;
  queue_(is_folded ? folded_ : usual_, launch);
}

}  // namespace futhark_rt::core::adapt
