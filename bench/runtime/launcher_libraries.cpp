#include "runtime/launcher_libraries.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "core/settings.hpp"
#include "core/text.hpp"

namespace busgauge::runtime {
namespace {

constexpr const char* mpi_soname = "libmpi.so.40";
constexpr const char* pmix_soname = "libpmix.so.2";
// Open MPI 4 is often built with a PMIx of its own, which is then no library but a part of this plugin.
constexpr const char* pmix_plugin = "mca_pmix_pmix3x.so";

struct LauncherFiles {
  std::filesystem::path folder;  // of Open MPI's libraries
  std::filesystem::path pmix;
};

int parent_process_of(int process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) return leading_number<int>(trim(rest_after(line, ":"))).value_or(0);
  }
  return 0;
}

// What the nearest mpirun, orted or prted above this process has loaded. Slurm's daemon belongs to root and
// a container may hide its parents, so it can be empty.
LauncherFiles read_launcher_files() {
  LauncherFiles files;
  for (int process = ::getppid(); process > 0 && files.folder.empty() && files.pmix.empty();
       process = parent_process_of(process)) {
    std::ifstream maps(fmt::format("/proc/{}/maps", process));
    for (std::string line; std::getline(maps, line);) {
      const std::filesystem::path file = "/" + std::string(rest_after(line, " /"));
      const std::string name = file.filename();
      if (name.starts_with("libopen-pal.so") || name.starts_with("libprrte.so"))
        files.folder = file.parent_path();
      if (name.starts_with(pmix_soname) || name == pmix_plugin) files.pmix = file;
    }
  }
  return files;
}

const LauncherFiles& launcher_files() {
  static const LauncherFiles files = read_launcher_files();
  return files;
}

std::optional<SharedLibrary> load_open_mpi() {
  // Open MPI 5's mpirun names its folder, since the daemon that it starts may be installed elsewhere.
  const std::filesystem::path named = environment_variable("OMPI_LIBDIR_LOC").value_or("");
  for (const std::filesystem::path& folder : {named, launcher_files().folder}) {
    if (folder.empty()) continue;
    if (auto library = SharedLibrary::global_if_present(folder / mpi_soname)) return library;
  }
  return SharedLibrary::global_if_present(mpi_soname);
}

std::optional<pmix::Library> pmix_within(const std::optional<SharedLibrary>& library) {
  // Some releases of Open MPI 4 rename the functions of their own PMIx.
  for (const std::string prefix : {"", "OPAL_MCA_PMIX3X_"}) {
    if (library && library->find<void>((prefix + "PMIx_Init").c_str()) != nullptr)
      return pmix::Library(*library, prefix);
  }
  return std::nullopt;
}

// A process can hold only one libpmix, so the one that Open MPI would load comes before the system's.
std::optional<pmix::Library> load_pmix() {
  if (!launcher_files().pmix.empty()) {
    if (auto found = pmix_within(SharedLibrary::global_if_present(launcher_files().pmix))) return found;
  }
  if (auto found = pmix_within(find_open_mpi())) return found;
  std::vector<std::filesystem::path> candidates{pmix_soname};
  if (Dl_info mpi{}; find_open_mpi() && ::dladdr(find_open_mpi()->find<void>("PMPI_Init"), &mpi) != 0) {
    const std::filesystem::path folder = std::filesystem::path(mpi.dli_fname).parent_path();
    candidates.insert(candidates.begin(), {folder / "openmpi" / pmix_plugin,
                                           folder / "openmpi/mca_pmix_ext3x.so", folder / pmix_soname});
  }
  for (const std::filesystem::path& candidate : candidates) {
    if (auto found = pmix_within(SharedLibrary::global_if_present(candidate))) return found;
  }
  return std::nullopt;
}

}  // namespace

const std::optional<SharedLibrary>& find_open_mpi() {
  static const std::optional<SharedLibrary> library = load_open_mpi();
  return library;
}

const std::optional<pmix::Library>& find_pmix() {
  static const std::optional<pmix::Library> library = load_pmix();
  return library;
}

}  // namespace busgauge::runtime
