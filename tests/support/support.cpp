#include "support/support.hpp"

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

namespace support {
namespace fs = std::filesystem;

std::vector<std::string> available(const std::vector<std::string>& wanted) {
  std::vector<std::string> found;
  for (const std::string& backend : wanted) {
    char* reason = nullptr;
    const auto ignore = [](void* /*user*/, const char* /*platform*/, const char* /*name*/) {};
    if (futhark_rt_list_devices(backend.c_str(), ignore, nullptr, &reason) == FUTHARK_RT_OK) {
      found.push_back(backend);
    } else {
      std::cout << "skipped on " << backend << ": " << futhark_rt::detail::adopt(reason) << '\n';
    }
  }
  return found;
}

TempDir::TempDir() : path_(fs::temp_directory_path() / "futhark-rt-test-XXXXXX") {
  REQUIRE(mkdtemp(path_.data()) != nullptr);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<std::string> TempDir::files() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(path_)) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

ScopedEnv::ScopedEnv(const char* name, const std::string& value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  setenv(name, value.c_str(), 1);
}

ScopedEnv::~ScopedEnv() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

std::string read(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

void write(const std::string& path, const std::string& contents) {
  fs::create_directories(fs::path(path).parent_path());
  std::ofstream(path, std::ios::binary) << contents;
}

int64_t process_status(const std::string& key) {
  const std::string status = read("/proc/self/status");
  return std::stoll(status.substr(status.find(key + ":") + key.size() + 1));
}

}  // namespace support
