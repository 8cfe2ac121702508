#include "measure/backends/pip_nccl.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <climits>
#include <cstdio>
#include <string>
#include <vector>

#include "core/text.hpp"
#include "measure/sysfs.hpp"

namespace busgauge::measure {
namespace {

struct PipInstallation {
  std::filesystem::path packages;  // site-packages
  std::string python;              // the command
};

bool file_exists(const std::filesystem::path& file) {
  std::error_code unreadable;
  return std::filesystem::exists(file, unreadable);
}

std::optional<PipInstallation> find_pip_installation(const std::filesystem::path& prefix) {
  std::vector<PipInstallation> candidates{{prefix, "python3"}};  // of pip install --target
  for (const char* lib : {"lib", "lib64"}) {
    for (const std::string& python : sysfs_entries(prefix / lib)) {
      if (!python.starts_with("python3")) continue;
      const std::filesystem::path own = prefix / "bin" / python;
      for (const char* packages : {"site-packages", "dist-packages"})
        candidates.push_back({prefix / lib / python / packages, file_exists(own) ? own.string() : python});
    }
  }
  for (const PipInstallation& candidate : candidates) {
    if (file_exists(candidate.packages / "busgauge-" BUSGAUGE_VERSION ".dist-info")) return candidate;
  }
  return std::nullopt;
}

// Where `import` looks, in order. Nothing is imported from the working folder, which comes first.
std::vector<std::filesystem::path> python_path(const std::string& python) {
  const std::string command = fmt::format(
      R"({} -c 'import sys; print(*sys.path[1:], sep="\n")' 2>/dev/null </dev/null)", shell_quote(python));
  std::vector<std::filesystem::path> folders;
  if (std::FILE* const output = ::popen(command.c_str(), "re")) {
    for (std::array<char, PATH_MAX> line{}; std::fgets(line.data(), line.size(), output) != nullptr;)
      folders.emplace_back(trim(line.data()));
    ::pclose(output);
  }
  return folders;
}

bool has_pytorch(const std::filesystem::path& packages) { return file_exists(packages / "torch/version.py"); }

std::optional<PipNccl> nccl_among(const std::filesystem::path& packages) {
  const std::filesystem::path library = packages / "nvidia/nccl/lib/libnccl.so.2";
  if (!file_exists(library)) return std::nullopt;
  return PipNccl{library, has_pytorch(packages)};
}

// PyTorch's libraries name ../../nvidia/nccl/lib in their RPATH, which comes even before LD_LIBRARY_PATH. One
// that has no NCCL there, as in NVIDIA's images, uses the system's, and then so does busgauge.
std::optional<PipNccl> search_for_pip_nccl() {
  if (::dlopen("libnccl.so.2", RTLD_LAZY | RTLD_NOLOAD) != nullptr) return std::nullopt;
  const auto own =
      find_pip_installation(std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path());
  if (!own) return std::nullopt;
  if (has_pytorch(own->packages)) return nccl_among(own->packages);
  // After pip install --user, or in an environment that sees the system's packages, PyTorch is further on.
  for (const std::filesystem::path& packages : python_path(own->python)) {
    if (has_pytorch(packages)) return nccl_among(packages);
  }
  return nccl_among(own->packages);
}

}  // namespace

const std::optional<PipNccl>& find_pip_nccl() {
  static const std::optional<PipNccl> found = search_for_pip_nccl();
  return found;
}

}  // namespace busgauge::measure
