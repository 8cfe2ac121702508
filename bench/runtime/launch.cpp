#include "runtime/launch.hpp"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "core/error.hpp"
#include "core/settings.hpp"
#include "core/units.hpp"
#include "runtime/launcher_libraries.hpp"

namespace busgauge::runtime {
namespace {

constexpr std::size_t shortest_token = 8;

bool launcher_sets(const char* name) { return environment_variable(name).has_value(); }

bool master_is_given() { return launcher_sets("MASTER_ADDR") && launcher_sets("BUSGAUGE_TOKEN"); }

std::string launch_variable(const char* name) {
  const auto value = environment_variable(name);
  if (!value) {
    throw InputError(
        "{} is not set. Start the ranks with mpirun, srun or torchrun, or give each of them RANK, "
        "WORLD_SIZE, MASTER_ADDR, MASTER_PORT and the same BUSGAUGE_TOKEN",
        name);
  }
  return *value;
}

Launch launch_from(Launcher launcher, const char* rank, const char* size) {
  const int processes = parse_count(launch_variable(size), size);
  const auto process = parse_integer(launch_variable(rank), rank, 0, processes - 1);
  return {.launcher = launcher, .process = static_cast<int>(process), .processes = processes};
}

Launch launch_without_host() {
  // srun or mpirun often start one torchrun on each host, whose ranks inherit their variables.
  if (launcher_sets("TORCHELASTIC_RUN_ID")) return launch_from(Launcher::environment, "RANK", "WORLD_SIZE");
  if (launcher_sets("OMPI_COMM_WORLD_SIZE")) {
    return launch_from(Launcher::mpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");
  }
  // sbatch's script has no step. The shell of `srun --pty` has one, but its other tasks are not ours.
  const bool slurm_step = launcher_sets("SLURM_STEP_NUM_TASKS") && !launcher_sets("SLURM_PTY_PORT");
  if (slurm_step && launcher_sets("PMIX_RANK")) {
    return launch_from(Launcher::mpi, "PMIX_RANK", "SLURM_STEP_NUM_TASKS");
  }
  if (launcher_sets("RANK") && (launcher_sets("WORLD_SIZE") || launcher_sets("MASTER_ADDR"))) {
    return launch_from(Launcher::environment, "RANK", "WORLD_SIZE");
  }
  if (slurm_step) return launch_from(Launcher::environment, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
  // Left alone, each of MPICH's ranks would measure by itself.
  if (launcher_sets("PMI_SIZE")) return launch_from(Launcher::environment, "PMI_RANK", "PMI_SIZE");
  // The pods of a Kubernetes Indexed Job. Without these variables, each measures its own node.
  if (launcher_sets("JOB_COMPLETION_INDEX") && (launcher_sets("WORLD_SIZE") || launcher_sets("MASTER_ADDR")))
    return launch_from(Launcher::environment, "JOB_COMPLETION_INDEX", "WORLD_SIZE");
  // A container that was given all but its RANK must not measure by itself either.
  if (launcher_sets("MASTER_ADDR") && environment_variable("WORLD_SIZE").value_or("1") != "1")
    return launch_from(Launcher::environment, "RANK", "WORLD_SIZE");
  return {};
}

}  // namespace

Launch detect_launch() {
  Launch launch = launch_without_host();
  // A container need not have the PMIx of the launcher outside it.
  if (launch.launcher == Launcher::mpi && master_is_given() && !find_pmix())
    launch.launcher = Launcher::environment;
  if (launch.launcher == Launcher::environment && launch.processes == 1) launch.launcher = Launcher::none;
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), host.size() - 1);
  launch.host = environment_variable("BUSGAUGE_HOST").value_or(host.data());
  return launch;
}

bool launcher_joins_output() {
  return launcher_sets("OMPI_COMM_WORLD_SIZE") || launcher_sets("SLURM_STEP_NUM_TASKS") ||
         launcher_sets("PMI_SIZE");
}

Master master_from_environment() {
  constexpr int highest_port = 65535;
  constexpr int highest_descriptor = 1 << 20;
  // PMI numbers the launcher's own tasks, which are not ours where a RANK has been set.
  if (launcher_sets("PMI_FD") && !launcher_sets("RANK") && !master_is_given()) {
    return {.store = LauncherStore::pmi,
            .descriptor = parse_count(launch_variable("PMI_FD"), "PMI_FD", highest_descriptor)};
  }
  if (launcher_sets("SLURM_STEP_NUM_TASKS") && !launcher_sets("MASTER_ADDR")) {
    throw InputError(
        "srun started these tasks without PMI, so they cannot find each other. Give it --mpi=pmix or "
        "--mpi=pmi2, or submit scripts/slurm-job, which needs neither");
  }
  const bool own_port = launcher_sets("BUSGAUGE_PORT");
  const char* const port = own_port ? "BUSGAUGE_PORT" : "MASTER_PORT";
  Master master{.address = launch_variable("MASTER_ADDR"),
                .port = parse_count(launch_variable(port), port, highest_port)};
  if (!own_port && environment_variable("TORCHELASTIC_USE_AGENT_STORE") == "True") {
    master.store = LauncherStore::torchrun;
    return master;
  }
  master.token = launch_variable("BUSGAUGE_TOKEN");
  if (master.token.size() < shortest_token) {
    throw InputError("BUSGAUGE_TOKEN needs at least {} characters; 'openssl rand -hex 16' makes a good one",
                     shortest_token);
  }
  return master;
}

}  // namespace busgauge::runtime
