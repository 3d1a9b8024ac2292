#include "backends/gpu/rebuild/variants.hpp"

#include "core/text.hpp"

namespace futhark_rt::core {

// A line with a size and the recipes, and then that many bytes. Without recipes, they are the refusal.
std::string Variants::encode() const {
  std::string bytes = refusal.empty() ? "" : std::to_string(refusal.size()) + "\n" + refusal;
  for (const Part& part : parts) {
    bytes += std::to_string(part.binary.size());
    for (const passes::gpu::Recipe* recipe : part.recipes) bytes.append(" ").append(recipe->name);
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
      if (const passes::gpu::Recipe* recipe = passes::gpu::find_recipe(name)) part.recipes.push_back(recipe);
    if (words.size() == 1) variants.refusal = part.binary;
    if (!part.recipes.empty()) variants.parts.push_back(std::move(part));
  }
  return variants;
}

}  // namespace futhark_rt::core
