// The one thing that differs between the suite's executables.
#include "program/session.hpp"

const std::string_view kBackend = BACKEND;
