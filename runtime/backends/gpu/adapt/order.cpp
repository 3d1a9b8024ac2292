#include "backends/gpu/adapt/order.hpp"

#include "core/text.hpp"

namespace futhark_rt::core::adapt {

std::vector<std::string> Order::Item::members() const {
  if (!kernel.starts_with('+')) return {};
  const std::vector<std::string_view> names = split(std::string_view(kernel).substr(1), "+");
  return {names.begin(), names.end()};
}

std::unique_ptr<Rebuilder> Order::rebuilder() const {
  return std::make_unique<Rebuilder>(
      source, options,
      passes::gpu::Target{{}, threads_per_unit, can_start_early, dialect == lmad::Dialect::cuda},
      has_ptx_clock);
}

KernelCache Order::place_of(const Item& item) const {
  return {cache_dir, "", digest({program_key, item.kernel, item.guard.text()})};
}

std::string Order::encode() const {
  std::string bytes;
  const auto add = [&](const auto&... fields) { ((bytes += fmt::format("{}{}", fields, '\0')), ...); };
  add(static_cast<int>(dialect), compiler_target, units, threads_per_unit, int{has_ptx_clock},
      int{can_start_early}, cache_dir, program_key, source, options.size());
  for (const std::string& option : options) add(option);
  for (const Item& item : items) add(item.kernel, item.guard.text(), item.usual_blocks);
  return bytes;
}

Order Order::decode(std::string_view bytes) {
  const std::vector<std::string_view> fields = split(bytes, {"\0", 1});
  size_t used = 0;
  const auto text = [&] { return std::string(fields.at(used++)); };
  const auto number = [&] { return std::stoll(text()); };
  Order order{static_cast<lmad::Dialect>(number()),
              text(),
              number(),
              number(),
              number() != 0,
              number() != 0,
              text(),
              text(),
              text(),
              {},
              {}};
  order.options.resize(static_cast<size_t>(number()));
  for (std::string& option : order.options) option = text();
  while (used < fields.size())
    order.items.push_back({text(), Guard::parse(text()).value_or(Guard()), number()});
  return order;
}

}  // namespace futhark_rt::core::adapt
