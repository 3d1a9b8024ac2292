// The text of the tuning store, as docs/tuning.md defines it.
#pragma once

#include "core/tuning_store.hpp"

namespace futhark_rt::core {

// Throws an error that says what is wrong.
std::vector<TuningStore::Entry> parse_tuning_store(const std::string& text);

// `more_members` is empty, or JSON members that each start with a comma.
std::string format_tuning_store(const std::vector<TuningStore::Entry>& entries,
                                std::string_view more_members = "");
// The members that a dump has beyond the store's own.
std::string format_tuning_state(std::string_view path, std::string_view damage,
                                const std::map<TuningKey, Params>& in_use);

}  // namespace futhark_rt::core
