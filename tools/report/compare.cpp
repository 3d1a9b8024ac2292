#include <algorithm>
#include <cmath>

#include "report/formats.hpp"

namespace futhark_rt::tools {
namespace {

constexpr double kNoiseShare = 0.01;

// Returns the total. A benchmark's runs count as their mean, as their number varies from one file to the
// next.
double collect(const Profile& profile, std::map<std::string, Change>& changes,
               std::optional<double> Change::*side) {
  double total = profile.working;
  for (const Centre& centre : profile.centres) {
    if (centre.is_startup()) continue;
    const double time = centre.category == "run" ? centre.mean() : centre.total;
    total -= centre.total - time;
    std::optional<double>& sum = changes[centre.name].*side;
    sum = sum.value_or(0) + time;
  }
  return total;
}

}  // namespace

std::optional<double> Change::percent() const {
  if (!before || !after || *before <= 0) return std::nullopt;
  return 100 * growth() / *before;
}

Comparison compare(const Profile& before, const Profile& after) {
  std::map<std::string, Change> changes;
  Comparison result{
      {"total", collect(before, changes, &Change::before), collect(after, changes, &Change::after)}, {}};
  for (auto& [name, change] : changes) result.centres.push_back({name, change.before, change.after});
  std::stable_sort(result.centres.begin(), result.centres.end(), [](const Change& a, const Change& b) {
    return std::abs(a.growth()) > std::abs(b.growth());
  });
  return result;
}

std::vector<const Change*> Comparison::slowdowns(double percent) const {
  std::vector<const Change*> found;
  if (total.percent().value_or(0) > percent) found.push_back(&total);
  for (const Change& change : centres)
    if (change.percent().value_or(0) > percent && change.growth() > kNoiseShare * total.before.value_or(0))
      found.push_back(&change);
  return found;
}

}  // namespace futhark_rt::tools
