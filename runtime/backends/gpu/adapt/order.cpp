#include "backends/gpu/adapt/order.hpp"

#include "backends/gpu/adapt/fusion.hpp"
#include "backends/gpu/adapt/text.hpp"
#include "backends/gpu/adapt/variant_source.hpp"
#include "core/text.hpp"

namespace futhark_rt::core::adapt {
namespace {

// Longer kernels take minutes to compile several times over.
constexpr size_t kMaxRepeatedBodyBytes = 64 << 10;
// Shorter ones compile in about the time that the compiler takes to start.
constexpr size_t kMinSplitBodyBytes = 12 << 10;
// A shorter one without loops needs few registers, whatever the compiler is told.
constexpr size_t kMinCrowdedBodyBytes = 8 << 10;
// Larger launches take much longer than an early start saves.
constexpr int64_t kMaxEarlyBlocks = 1 << 13;

bool suits(const Recipe& recipe, const Order& order, const Order::Item& item, const Traits& traits) {
  const size_t bytes = traits.body.size();
  if (recipe.fixes_only_integers && !fixes_reals(traits, item.guard)) return false;
  if (recipe.unrolls && (!traits.has_loops || bytes > kMaxRepeatedBodyBytes)) return false;
  if (recipe.starts_early && (!order.can_start_early || item.usual_blocks > kMaxEarlyBlocks)) return false;
  if (recipe.occupancy != 0 && (order.threads_per_unit == 0 || !item.guard.values[Guard::kThreads] ||
                                (!traits.has_loops && bytes < kMinCrowdedBodyBytes)))
    return false;
  return recipe.merged_blocks == 1 ||
         (traits.has_independent_threads && fills_device(recipe, item.usual_blocks, order.units) &&
          bytes * static_cast<size_t>(recipe.merged_blocks) <= 2 * kMaxRepeatedBodyBytes);
}

struct Subject {
  std::string definitions;  // the program without its kernels
  KernelText kernel;
  Traits traits;
};

Subject subject_of(const Order& order, const Order::Item& item) {
  const ProgramText program = split_into_kernels(order.source);
  std::string definitions;
  const KernelText* kernel = nullptr;
  for (const KernelText& text : program.kernels) {
    definitions += text.before;
    if (text.name == item.kernel) kernel = &text;
  }
  std::optional<Traits> traits = kernel != nullptr ? traits_of(*kernel) : std::nullopt;
  if (!traits)
    throw Error(FUTHARK_RT_FAILED, "the program has no kernel {} that can be rebuilt", item.kernel);
  return {definitions.append(program.rest), *kernel, std::move(*traits)};
}

}  // namespace

std::vector<std::vector<Recipe>> shares_of(const Order& order, const Order::Item& item,
                                           bool has_cores_to_spare) {
  const Traits traits = subject_of(order, item).traits;
  const bool splits = has_cores_to_spare && traits.body.size() >= kMinSplitBodyBytes;
  std::vector<std::vector<Recipe>> shares(1);
  for (const Recipe& recipe : kRecipes) {
    if (!suits(recipe, order, item, traits)) continue;
    // Each share compiles the plain kernel too. An unrolled one takes longer than two others.
    if (splits && shares.back().size() >= (recipe.unrolls ? 1 : 2)) shares.emplace_back();
    shares.back().push_back(recipe);
  }
  return shares;
}

Recipe nearest_recipe(const Order& order, const Order::Item& item, const Recipe& wanted) {
  return suits(wanted, order, item, subject_of(order, item).traits) ? wanted : kRecipes.front();
}

Variants build_variants(const Order& order, const Order::Item& item, std::vector<Recipe> recipes,
                        const Compiler& compile) {
  const Subject subject = subject_of(order, item);
  const auto build = [&] {
    const std::string source = variant_source(
        {subject.kernel, subject.traits, item.guard, recipes, order.threads_per_unit, order.has_ptx_clock});
    AnnotatedCode code = compile({subject.definitions + source, order.options, true});
    Variants::Part part{{}, std::move(code.binary)};
    for (const Recipe& recipe : recipes)
      if (code.ptx.empty() || fuses_alike(code.ptx, kPlainName, kernel_name(recipe)))
        part.recipes.push_back(find_recipe(recipe.name));
    return part;
  };
  Variants::Part part = build();
  const bool first_passed = !part.recipes.empty() && part.recipes[0]->name == recipes[0].name;
  if (!first_passed && fixes_reals(subject.traits, item.guard)) {
    for (Recipe& recipe : recipes) recipe.fixes_only_integers = true;
    part = build();
  }
  return part.recipes.empty() ? Variants() : Variants{{std::move(part)}};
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

std::string Variants::encode() const {
  std::string bytes;
  for (const Part& part : parts) {
    bytes += std::to_string(part.binary.size());
    for (const Recipe* recipe : part.recipes) bytes.append(" ").append(recipe->name);
    bytes.append("\n").append(part.binary);
  }
  return bytes;
}

Variants Variants::decode(std::string_view bytes) {
  Variants variants;
  for (size_t end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
    const std::vector<std::string_view> words = split(bytes.substr(0, end), " ");
    Part part{
        {}, std::string(bytes.substr(end + 1, static_cast<size_t>(parse_integer(words.at(0)).value_or(0))))};
    bytes.remove_prefix(end + 1 + part.binary.size());
    for (const std::string_view name : words)
      if (const Recipe* recipe = find_recipe(name)) part.recipes.push_back(recipe);
    if (!part.recipes.empty()) variants.parts.push_back(std::move(part));
  }
  return variants;
}

}  // namespace futhark_rt::core::adapt
