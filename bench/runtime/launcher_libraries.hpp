#pragma once

// Finds the Open MPI and the PMIx that belong to this job's launcher. Sites keep several, in folders that the
// dynamic linker does not search, and a rank works only with its launcher's own.

#include <optional>

#include "core/handles.hpp"
#include "runtime/pmix_library.hpp"

namespace busgauge::runtime {

// Each searches once. Empty if this host has none.
const std::optional<SharedLibrary>& find_open_mpi();
const std::optional<pmix::Library>& find_pmix();

}  // namespace busgauge::runtime
