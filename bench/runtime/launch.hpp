#pragma once

#include <string>

#include "core/names.hpp"

namespace busgauge::runtime {

BUSGAUGE_ENUM(Launcher, none, mpi, environment)

// How this process was started.
struct Launch {
  Launcher launcher = Launcher::none;
  int process = 0;
  int processes = 1;
  std::string host;  // BUSGAUGE_HOST where the scheduler knows it by another name than its own
};

// Recognises torchrun, mpirun, srun, and MASTER_ADDR with WORLD_SIZE and RANK or JOB_COMPLETION_INDEX. A
// shell inside a Slurm allocation is no launch. Throws InputError for a launch that cannot work, such as one
// that lacks a variable.
Launch detect_launch();

// Whether the launcher joins the standard output of all its processes, as mpirun and srun do.
bool launcher_joins_output();

enum class LauncherStore { none, torchrun, pmi };

// The rendezvous of Launcher::environment. Without a store, process 0 listens at the address and port, and
// all share the token. With one, each process draws a port and a token, and process 0 leaves its own there.
struct Master {
  LauncherStore store = LauncherStore::none;
  std::string address;  // of process 0, or of torchrun's store
  int port = 0;
  std::string token;
  int descriptor = -1;  // of the connection to PMI
};

// Throws InputError if the launcher's variables do not say enough.
Master master_from_environment();

}  // namespace busgauge::runtime
