#include "mpi/simulated.hpp"

#include <set>
#include <sstream>

#include "support/support.hpp"

namespace {

// Of the lines of a plan's description that start with `direction`.
std::multiset<int> peers_in(const std::string& description, const std::string& direction) {
  const std::string start = direction + " rank ";
  std::multiset<int> peers;
  std::istringstream lines(description);
  for (std::string line; std::getline(lines, line);)
    if (line.starts_with(start)) peers.insert(std::stoi(line.substr(start.size())));
  return peers;
}

}  // namespace

TEST_CASE("Among 10,000 ranks, one talks only to its 26 neighbours", "[simulated]") {
  const auto ranks = simulated::Ranks::exchanging_halos({25, 20, 20});
  for (const int rank : {0, 4321, 9999}) {
    std::multiset<int> expected;
    for (int step = 0; step < 27; ++step)
      expected.insert((rank / 400 + step / 9 + 24) % 25 * 400 + (rank / 20 + step / 3 % 3 + 19) % 20 * 20 +
                      (rank + step % 3 + 19) % 20);
    expected.erase(rank);
    const std::string description = ranks.plan(rank);
    CHECK(peers_in(description, "to") == expected);
    CHECK(peers_in(description, "from") == expected);
  }
}

TEST_CASE("A transposition among 10,000 ranks stages 64 pieces for each direction", "[simulated]") {
  const std::string description = simulated::Ranks::transposing(10'000).plan(1234);
  CHECK(peers_in(description, "to").size() == 9999);
  CHECK(peers_in(description, "from").size() == 9999);
  CHECK(description.substr(description.rfind('\n') + 1) ==
        "extra memory: " + std::to_string(2 * 64 * 64) + " bytes");
}
