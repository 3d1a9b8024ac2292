// Work that is held back to be fused: the steps of a shared launch, and transpositions that may be folded.
#include "backends/gpu/adapt/held_copies.hpp"
#include "support/support.hpp"

namespace held_work_test {
namespace {

using namespace futhark_rt;
using namespace futhark_rt::core;
using namespace futhark_rt::core::adapt;

Footprint footprint_of(Handle read, Handle written) {
  Footprint footprint;
  footprint.add(read, false);
  footprint.add(written, true);
  return footprint;
}

TEST_CASE("a step of a shared launch waits for those that it depends on, and for no others", "[core]") {
  StepList list;
  const std::vector<std::pair<Handle, Handle>> copies{{256, 512},  {256, 768}, {512, 1024},
                                                      {768, 1280}, {256, 768}, {1536, 768}};
  for (const auto& [src, dst] : copies) REQUIRE(list.add_copy(dst, src, 40, footprint_of(src, dst)));
  const auto* words = static_cast<const uint64_t*>(list.launch(0).args[0]);
  std::string waits;
  for (size_t at = 2; at < words[0]; at += 4) {
    waits += std::to_string(words[at] >> 56);
    CHECK((words[at] >> 32 & 0xffff) * words[at + 3] == 40);
  }
  CHECK(waits == "001011");

  while (list.add_write(256, 7, 4, {})) REQUIRE(list.size() < 100);
  CHECK(static_cast<const uint64_t*>(list.launch(0).args[0])[0] <= 256);
}

struct Folder {
  static constexpr Handle kSource = 1 << 20;
  static constexpr Handle kCopy = 2 << 20;
  static constexpr Handle kResult = 3 << 20;

  Folder() {
    for (const Handle block : {kSource, kCopy, kResult}) allocations.add({block, 1 << 20});
  }

  bool transpose(Handle dst, Handle src, int64_t columns = 5) {
    const std::array<int64_t, 2> shape{1000, columns};
    const std::array<int64_t, 2> by_columns{1, 1000};
    const std::array<int64_t, 2> by_rows{columns, 1};
    const lmad::Plan plan(4, shape, {0, by_columns}, {0, by_rows});
    const Copy copy{plan, {true, dst}, {true, src}, nullptr};
    return held.suits(copy) && held.add(copy);
  }

  // Returns the suffix of its folds.
  std::string launch(Handle read, Handle written) {
    const Traits traits{"", {{"a", Parameter::Kind::pointer, 8}, {"b", Parameter::Kind::pointer, 8, true}}};
    const std::array<void*, 2> args{&read, &written};
    const std::array<size_t, 2> sizes{8, 8};
    const futhark_rt_launch_desc desc{sizeof desc, {1, 1, 1},    {1, 1, 1}, 0,      2,
                                      args.data(), sizes.data(), "k",       nullptr};
    const std::optional<Folding> folding = held.folding_for(traits, desc);
    if (!folding) return "";
    held.hold(kernel, desc, *folding, folded, nullptr,
              [this, written](Variant* variant, const futhark_rt_launch_desc& launch) {
                CHECK(pointer_at(launch, 1) == written);
                done += variant != nullptr ? "folded " : "plain ";
              });
    return folding->suffix;
  }

  Allocations allocations{true};
  std::string done;
  HeldCopies held{allocations, [this](const Copy&) { done += "copy "; }};
  Kernel kernel;
  Variant folded{nullptr, nullptr, {passes::gpu::find_recipe("constants")}, allocations};
};

TEST_CASE("a transposition is left out only if its result is freed right after its one reader", "[core]") {
  Folder f;
  REQUIRE(f.transpose(Folder::kCopy, Folder::kSource));
  CHECK(f.launch(Folder::kCopy, Folder::kResult) == "~0,4,1000x5,5x1");
  CHECK(f.folded.sources == std::vector{Folder::kSource});
  f.held.note_free(Folder::kSource);
  CHECK(f.done.empty());
  const bool is_freed = GENERATE(true, false);
  if (is_freed) f.held.note_free(Folder::kCopy);
  f.held.close();
  CHECK(f.done == (is_freed ? "folded " : "copy plain "));
  CHECK_FALSE(f.held.is_open());
}

TEST_CASE("a transposition is not folded into a launch that could tell", "[core]") {
  Folder f;
  CHECK_FALSE(f.transpose(Folder::kCopy, Folder::kSource, 200));
  CHECK_FALSE(f.transpose(Folder::kCopy + 16, Folder::kSource));
  CHECK_FALSE(f.transpose(Folder::kCopy, Folder::kSource + 4));
  REQUIRE(f.transpose(Folder::kCopy, Folder::kSource));
  CHECK_FALSE(f.transpose(Folder::kResult, Folder::kCopy));
  CHECK_FALSE(f.transpose(Folder::kSource, Folder::kResult));
  CHECK(f.launch(Folder::kCopy, Folder::kSource).empty());
  CHECK(f.launch(Folder::kCopy, Folder::kCopy).empty());
  CHECK(f.launch(Folder::kCopy + 4, Folder::kResult).empty());
  CHECK(f.launch(Folder::kSource, Folder::kResult).empty());
  f.held.note_free(Folder::kCopy);
  f.held.close();
  CHECK(f.done == "copy ");
}

}  // namespace
}  // namespace held_work_test
