// The ways in which a kernel is rebuilt. Each also takes what is known of its launches as constants.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace futhark_rt::passes::gpu {

struct Recipe {
  std::string_view name;
  // Each block does the work of this many, which gives its threads several loads to wait for at once.
  int64_t merged_blocks = 1;
  // Or each block is split into this many.
  int64_t block_parts = 1;
  // Each thread does the work of this many of its block, and they share what they load.
  int64_t joined_threads = 1;
  // A scan's blocks have this many times the threads, and each thread about this many times the elements.
  int64_t scan_threads = 1;
  int64_t scan_elements = 1;
  // The share of a unit's threads, in eighths, that the compiler must leave registers for. It chooses if 0.
  int64_t occupancy = 0;
  bool unrolls = false;
  // Nests of short loops are unrolled wholly.
  bool unrolls_nests = false;
  // A loop's roots and quotients have no branches. It is done again if one of them would have taken its own.
  bool defers_range_tests = false;
  // A loop starts the loads of several iterations together.
  bool loads_ahead = false;
  // The words of shared memory change places within each 128 bytes.
  bool spreads = false;
  // Its blocks take their places on the device while the kernel before it is still running, and wait there.
  bool starts_early = false;
  // One launch takes up to this many steps of a stencil, in blocks of these threads, with these cells for
  // each. It is odd, so that a loop that goes to and fro between two arrays ends in the one that it did not
  // read.
  int64_t steps = 1;
  int64_t tile_threads = 0;
  int64_t tile_cells = 0;

  int64_t scan_growth() const { return scan_threads * scan_elements; }
  // What a launch's numbers become.
  int64_t blocks_for(int64_t blocks) const {
    return (blocks + merged_blocks - 1) / merged_blocks * block_parts;
  }
  int64_t threads_for(int64_t threads) const { return threads * scan_threads / joined_threads / block_parts; }
  int64_t shared_bytes_for(int64_t bytes) const {
    return spreads ? (bytes + 127) / 128 * 128 : bytes * scan_growth();
  }

  std::string kernel_name() const { return "futhark_rt_" + std::string(name); }
};

// From the plainest, which wins a tie.
inline constexpr std::array kRecipes{
    Recipe{.name = "constants"},
    Recipe{.name = "merge2", .merged_blocks = 2},
    Recipe{.name = "merge4", .merged_blocks = 4},
    Recipe{.name = "merge8", .merged_blocks = 8},
    Recipe{.name = "registers", .occupancy = 1},
    Recipe{.name = "half", .occupancy = 4},
    Recipe{.name = "most", .occupancy = 6},
    Recipe{.name = "full", .occupancy = 8},
    Recipe{.name = "unrolled", .unrolls = true},
    Recipe{.name = "unrolled_half", .occupancy = 4, .unrolls = true},
    Recipe{.name = "unrolled_full", .occupancy = 8, .unrolls = true},
    Recipe{.name = "split4", .block_parts = 4},
    Recipe{.name = "unrolled_split4", .block_parts = 4, .unrolls = true},
    Recipe{.name = "straight", .occupancy = 1, .unrolls_nests = true},
    Recipe{.name = "straight_split4", .block_parts = 4, .unrolls_nests = true},
    Recipe{.name = "deferred", .defers_range_tests = true},
    Recipe{.name = "deferred_full", .occupancy = 8, .defers_range_tests = true},
    Recipe{.name = "ahead", .loads_ahead = true},
    Recipe{.name = "ahead_full", .occupancy = 8, .loads_ahead = true},
    Recipe{.name = "ahead_split4", .block_parts = 4, .loads_ahead = true},
    Recipe{.name = "spread", .spreads = true},
    Recipe{.name = "ahead_spread", .loads_ahead = true, .spreads = true},
    Recipe{.name = "join2", .joined_threads = 2},
    Recipe{.name = "join4", .joined_threads = 4},
    Recipe{.name = "join8", .joined_threads = 8},
    Recipe{.name = "unrolled_join4", .joined_threads = 4, .unrolls = true},
    Recipe{.name = "scan2", .scan_threads = 2},
    Recipe{.name = "scan3", .scan_elements = 3},
    Recipe{.name = "scan4", .scan_threads = 2, .scan_elements = 2},
    Recipe{.name = "scan5", .scan_elements = 5},
    Recipe{.name = "scan6", .scan_threads = 2, .scan_elements = 3},
    Recipe{.name = "scan10", .scan_threads = 2, .scan_elements = 5},
    Recipe{.name = "early", .starts_early = true},
    Recipe{.name = "early_merge2", .merged_blocks = 2, .starts_early = true},
    Recipe{.name = "early_merge4", .merged_blocks = 4, .starts_early = true},
    Recipe{.name = "early_join2", .joined_threads = 2, .starts_early = true},
    Recipe{.name = "early_join4", .joined_threads = 4, .starts_early = true},
    Recipe{.name = "early_ahead", .loads_ahead = true, .starts_early = true},
    Recipe{.name = "steps3", .steps = 3, .tile_threads = 512, .tile_cells = 8},
    Recipe{.name = "steps5", .steps = 5, .tile_threads = 512, .tile_cells = 8},
    Recipe{.name = "steps7", .steps = 7, .tile_threads = 1024, .tile_cells = 4},
    Recipe{.name = "steps9", .steps = 9, .tile_threads = 1024, .tile_cells = 8},
    Recipe{.name = "steps25", .steps = 25, .tile_threads = 512, .tile_cells = 2},
    Recipe{.name = "early_steps5", .starts_early = true, .steps = 5, .tile_threads = 512, .tile_cells = 8},
    Recipe{.name = "early_steps7", .starts_early = true, .steps = 7, .tile_threads = 512, .tile_cells = 8},
    Recipe{.name = "early_steps25", .starts_early = true, .steps = 25, .tile_threads = 512, .tile_cells = 2},
};

inline const Recipe* find_recipe(std::string_view name) {
  for (const Recipe& recipe : kRecipes)
    if (recipe.name == name) return &recipe;
  return nullptr;
}

}  // namespace futhark_rt::passes::gpu
