#include "runtime/mpi_world.hpp"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <thread>

#include "core/error.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
#include "runtime/clock.hpp"
#include "runtime/launcher_libraries.hpp"
#include "runtime/mpi_library.hpp"

namespace busgauge::runtime {
namespace {

std::function<void(std::optional<int>)> mpi_error_action;  // MPI's handlers carry no context

void handle_mpi_error(MpiLibrary::Comm* /*communicator*/, int* code, ...) { mpi_error_action(*code); }

class MpiControlGroup : public ControlGroup {
 public:
  MpiControlGroup() {
    mpi_.comm_rank(mpi_.world, &process_);
    mpi_.comm_size(mpi_.world, &size_);
  }

  int process() const override { return process_; }
  int size() const override { return size_; }

  std::vector<std::string> all_gather(const std::string& mine) override {
    const int length = static_cast<int>(mine.size());
    std::vector<int> lengths(size_);
    mpi_.allgather(&length, 1, mpi_.int32, lengths.data(), 1, mpi_.int32, mpi_.world);
    std::vector<int> starts;
    std::size_t total = 0;
    for (const int each : lengths) {
      starts.push_back(static_cast<int>(total));
      total += static_cast<std::size_t>(each);
    }
    if (total > std::numeric_limits<int>::max())
      throw RunError("an exchange between ranks is limited to 2 GiB");
    std::string all(total, '\0');
    mpi_.allgatherv(mine.data(), length, mpi_.uint8, all.data(), lengths.data(), starts.data(), mpi_.uint8,
                    mpi_.world);
    std::vector<std::string> texts(size_);
    for (int i = 0; i < size_; ++i) texts[i] = all.substr(starts[i], lengths[i]);
    return texts;
  }

  void maximum(std::span<double> values) override {
    mpi_.allreduce(MpiLibrary::in_place(), values.data(), static_cast<int>(values.size()), mpi_.fp64,
                   mpi_.max, mpi_.world);
  }

 private:
  const MpiLibrary& mpi_ = mpi_library();
  int process_ = 0;
  int size_ = 1;
};

}  // namespace

bool has_mpi() { return find_open_mpi().has_value(); }

const MpiLibrary& mpi_library() {
  if (!has_mpi()) {
    throw InputError(
        "Open MPI's libmpi.so.40 was not found. Add its folder to LD_LIBRARY_PATH, or give --backend tcp");
  }
  static const MpiLibrary library(*find_open_mpi());
  return library;
}

// Merely loading the PSM libraries takes a fifth of a second. Omni-Path, True Scale and EFA adapters are RDMA
// devices; Slingshot's have a class of their own.
void skip_absent_fabrics() {
  const auto has_devices = [](const char* folder) {
    std::error_code absent;
    return std::filesystem::directory_iterator(folder, absent) != std::filesystem::directory_iterator();
  };
  if (has_devices("/sys/class/infiniband") || has_devices("/sys/class/cxi")) return;
  if (!environment_variable("OMPI_MCA_pml")) ::setenv("OMPI_MCA_mtl", "^psm,psm2,ofi", /*replace=*/0);
}

std::string mpi_error_text(int code) {
  std::array<char, MpiLibrary::longest_text> text{};
  int length = 0;
  mpi_library().error_string(code, text.data(), &length);
  return text.data();
}

std::string mpi_library_version() {
  std::array<char, MpiLibrary::longest_text> text{};
  int length = 0;
  mpi_library().get_library_version(text.data(), &length);
  const std::string_view version = text.data();
  return std::string(version.substr(0, version.find_first_of(",\n")));
}

// Asked of the library, since both versions have one soname.
bool mpi_needs_pmix_closed() { return number_after<int>(mpi_library_version(), " v").value_or(0) >= 5; }

void start_mpi(std::function<void(std::optional<int>)> on_error) {
  const MpiLibrary& mpi = mpi_library();
  int provided = 0;
  mpi_error_action = std::move(on_error);
  mpi.init_thread(nullptr, nullptr, MpiLibrary::thread_funneled, &provided);
  MpiLibrary::Errhandler handler = nullptr;
  mpi.comm_create_errhandler(handle_mpi_error, &handler);
  mpi.comm_set_errhandler(mpi.world, handler);
  mpi.errhandler_free(&handler);
}

void finish_mpi() {
  mpi_library().finalize();
  mpi_error_action = nullptr;
}

bool mpi_collective_finishes(Seconds limit) {
  const MpiLibrary& mpi = mpi_library();
  static int sum = 0;  // MPI keeps the address of a collective that never finishes
  MpiLibrary::Request request = nullptr;
  mpi.iallreduce(MpiLibrary::in_place(), &sum, 1, mpi.int32, mpi.sum, mpi.world, &request);
  int finished = 0;
  for (const Instant end = instant_now() + limit; finished == 0 && instant_now() < end;) {
    mpi.test(&request, &finished, nullptr);
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return finished != 0;
}

std::unique_ptr<ControlGroup> mpi_control_group() { return std::make_unique<MpiControlGroup>(); }

}  // namespace busgauge::runtime

// Open MPI calls this, past any error handler, when a send to a killed rank fails. Its own definition exits
// at once, and the victim would be named in place of the culprit, or nobody left to report. This one takes
// its place, for which cmake/parts/launch.cmake exports it.
extern "C" void ompi_rte_abort(int status, char* /*format*/, ...) {
  if (busgauge::runtime::mpi_error_action) busgauge::runtime::mpi_error_action(std::nullopt);
  std::_Exit(status);
}
