// The ways to write a profile, or a comparison of two.
#pragma once

#include <optional>
#include <ostream>

#include "report/profile.hpp"

namespace futhark_rt::tools {

struct Screen {
  size_t width;
  bool colour;
  size_t rows;  // of the table
};

struct Change {
  std::string name;
  std::optional<double> before;
  std::optional<double> after;

  double growth() const { return after.value_or(0) - before.value_or(0); }
  std::optional<double> percent() const;
};

struct Comparison {
  Change total;
  std::vector<Change> centres;  // largest change first

  // What has grown by more than `percent`: the total, or a centre whose growth is over 1% of the old total.
  std::vector<const Change*> slowdowns(double percent) const;
};

// By name alone, because an edit moves source lines. Start-up and compiling are left out.
Comparison compare(const Profile& before, const Profile& after);

void write_table(std::ostream& out, const Profile& profile, const Screen& screen);
void write_table(std::ostream& out, const Comparison& comparison, const Screen& screen);
void write_json(std::ostream& out, const Profile& profile);
void write_json(std::ostream& out, const Comparison& comparison);
void write_csv(std::ostream& out, const Profile& profile);
void write_csv(std::ostream& out, const Comparison& comparison);
void write_trace(std::ostream& out, const Profile& profile);
void write_html(std::ostream& out, const Profile& profile);

}  // namespace futhark_rt::tools
