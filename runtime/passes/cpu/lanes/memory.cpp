#include <fmt/format.h>

#include "ir/build.hpp"
#include "ir/parse.hpp"
#include "passes/cpu/lanes/operations.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

Expr elements(const Place& place) {
  const std::string_view name = place.type == Scalar::f16 ? "f32" : short_name(place.type);
  return cast(fmt::format("futhark_rt_glue_{}_t *", name), place.memory);
}

Expr element(const Place& place, Expr index) { return load(elements(place), std::move(index)); }

// Of the first element that a register holds.
Expr address(const Writer& w, const Place& place, size_t part) {
  const Expr lane = w.first_lane(part, lane_bytes_of(place.type));
  const Expr first = binary("+", elements(place), place.index.first);
  return part == 0 ? first : binary("+", first, binary("*", lane, place.index.stride));
}

// The lanes' copies of one element lie side by side.
Place interleaved(Writer& w, Place place) {
  if (!place.is_own) return place;
  const Value lanes{.shape = Value::Shape::linear,
                    .type = Scalar::i64,
                    .first = integer(0, Scalar::i64),
                    .stride = integer(1, Scalar::i64)};
  const Expr like = binary("+", lanes.first, lanes.first);
  const Value start =
      apply(w, binary("*", lanes.first, lanes.first), {place.index, uniform(Scalar::i32, w.lanes())}, false);
  // An offset that an inner loop hands round with its array is mostly the same in all lanes.
  const bool may_be_dense = place.index.is_linear() && place.index.may_be_dense;
  place.index = apply(w, like, {start, lanes}, false);
  place.index.may_be_dense = may_be_dense;
  return place;
}

Value mask_or_all(Writer& w, int lane_bytes) {
  return w.spread(w.mask.value_or(uniform(Scalar::boolean, literal("true"))), lane_bytes);
}

// The place as a pointer, and each lane's distance from it in 32 bits.
std::pair<Expr, std::vector<Expr>> base_and_offsets(Writer& w, const Place& place) {
  Value offsets = place.index;
  if (offsets.is_linear()) offsets.first = integer(0, Scalar::i64);
  return {offsets.is_linear() ? address(w, place, 0) : elements(place), as_narrow(w, offsets)};
}

// No instruction does it. An idle lane reads what an active one does, which is cheaper than to branch.
Value gather_small(Writer& w, const Place& place, Scalar stored) {
  const std::pair<Expr, std::vector<Expr>> where = base_and_offsets(w, place);
  Value offsets{.shape = Value::Shape::varying, .type = Scalar::i32, .parts = where.second, .lane_bytes = 4};
  if (w.mask) {
    const Var active = w.variable("int");
    w.add(declare(active, call("__builtin_ctzll", {w.mask_bits()})));
    offsets = w.blend(*w.mask, offsets, w.in_lane(offsets, active));
  }
  w.charge(1.3 * static_cast<double>(w.part_count(4)) * 8);
  return w.vector(stored, 4, [&](size_t i) {
    return w.helper(fmt::format("gather_{}", short_name(stored)), {where.first, offsets.parts[i]});
  });
}

Value load_small(Writer& w, const Place& place, bool reads_all) {
  const Scalar stored = place.type == Scalar::boolean ? Scalar::u8 : place.type;
  if (!reads_all || place.index.varies()) return convert(w, gather_small(w, place, stored), place.type);
  const bool is_dense = step_of(place.index) == 1;
  if (!is_dense) w.charge(0.4 * static_cast<double>(w.part_count(4)) * 8);
  const Value bytes = w.vector(stored, 4, [&](size_t i) {
    return is_dense ? w.helper(fmt::format("load_{}", short_name(stored)), {address(w, place, i)})
                    : w.helper(fmt::format("strided_{}", short_name(stored)),
                               {address(w, place, i), place.index.stride});
  });
  return convert(w, bytes, place.type);
}

Value gather(Writer& w, const Place& place) {
  const int bytes = bytes_of(place.type);
  const std::pair<Expr, std::vector<Expr>> where = base_and_offsets(w, place);
  const std::vector<Expr>& index = where.second;
  const Value active = mask_or_all(w, bytes);
  w.charge(1.3 * static_cast<double>(w.part_count(4)) * 8);
  return w.vector(place.type, bytes, [&](size_t i) {
    return w.as(Writer::kind(place.type, bytes),
                w.helper("gather_" + Writer::kind(active),
                         {where.first, bytes == 4 ? index[i] : w.half(index, i), active.parts[i]}));
  });
}

}  // namespace

Expr address_of(const Place& place) { return binary("+", elements(place), place.index.first); }

void fetch_ahead(Writer& w, const Place& place) {
  w.each_lane({place.index}, [&](const Var&, std::vector<Expr> in) {
    w.add(quote("futhark_rt_glue_fetch($0, $1, $2);", {place.memory, in[0], integer(bytes_of(place.type))}));
  });
}

Value load_from(Writer& w, const Place& given) {
  const Place place = interleaved(w, given);
  if (place.index.is_uniform()) return w.scalar(place.type, element(place, place.index.first));
  // A lane's own copy is there to be read even while the lane is idle.
  const bool reads_all = !w.mask || (place.is_own && given.index.is_uniform());
  const bool is_dense = step_of(place.index) == 1;
  const int bytes = bytes_of(place.type);
  if (bytes < 4) return load_small(w, place, reads_all);
  if (place.index.varies() || (!reads_all && !is_dense)) return gather(w, place);
  const std::string kind = Writer::kind(place.type, bytes);
  if (!reads_all) {
    const Value active = w.spread(*w.mask, bytes);
    return w.vector(place.type, bytes, [&](size_t i) {
      return w.as(kind,
                  w.helper("masked_load_" + Writer::kind(active), {address(w, place, i), active.parts[i]}));
    });
  }
  if (!is_dense && !place.index.may_be_dense) w.charge(0.6 * static_cast<double>(w.part_count(4)) * 8);
  return w.vector(place.type, bytes, [&](size_t i) {
    const Expr first = address(w, place, i);
    Expr dense = w.as(kind, load(cast(w.name(kind) + "_memory_t *", first), std::nullopt));
    if (is_dense) return dense;
    const Expr strided =
        w.as(kind, w.helper("strided_" + Writer::kind(Scalar::f32, bytes), {first, place.index.stride}));
    return place.index.may_be_dense ? select(binary("==", place.index.stride, integer(1)), dense, strided)
                                    : strided;
  });
}

void store_to(Writer& w, const Place& given, const Value& v) {
  const Place place = interleaved(w, given);
  const int bytes = bytes_of(place.type);
  if (place.index.is_uniform() && v.is_uniform())
    return w.add(assign(element(place, place.index.first), v.first));
  if (step_of(place.index) != 1 || (w.mask && bytes < 4))
    return w.each_lane({place.index, v}, [&](const Var&, std::vector<Expr> in) {
      w.add(assign(element(place, in[0]), in[1]));
    });

  Value all = w.spread(place.type == Scalar::boolean ? convert(w, v, Scalar::u8) : v);
  const bool blends = w.mask && place.is_own;
  if (blends) all = w.blend(*w.mask, all, load_from(w, given));
  const Value active = w.mask && !blends ? w.spread(*w.mask, bytes) : Value();
  for (size_t i = 0; i < all.parts.size(); ++i) {
    const Expr first = address(w, place, i);
    w.charge(active.varies() ? 4 : 0.6);
    if (bytes < 4) {
      w.add(evaluate(w.helper(fmt::format("store_{}", 8 * bytes), {first, all.parts[i]})));
    } else if (active.varies()) {
      w.add(evaluate(w.helper("masked_store_" + Writer::kind(active),
                              {first, active.parts[i], w.as(Writer::kind(active), all.parts[i])})));
    } else {
      w.add(assign(load(cast(w.name(Writer::kind(all)) + "_memory_t *", first), std::nullopt), all.parts[i]));
    }
  }
}

}  // namespace futhark_rt::passes::cpu
