// futhark-rt package is part of the Python package, a copy of which goes into each wheel.
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "cli/commands.hpp"

namespace futhark_rt::tools {

void package(std::vector<std::string> arguments) {
  constexpr const char* kScript = R"(
import importlib.util, sys
sys.path[:] = filter(None, sys.path)
if not importlib.util.find_spec("futhark_rt"):
    sys.exit(f"futhark-rt: package needs the Python package in {sys.executable}: pip install it, or set PYTHON")
from futhark_rt._package import main
main(sys.argv[1:]))";
  const char* python = std::getenv("PYTHON");
  arguments.insert(arguments.begin(),
                   {python != nullptr && *python != '\0' ? python : "python3", "-c", kScript});
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  throw std::system_error(errno, std::generic_category(), "cannot run " + arguments[0]);
}

}  // namespace futhark_rt::tools
