#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/units.hpp"
#include "runtime/control_group.hpp"

namespace busgauge::runtime {

// Whether this host has an Open MPI. Without one, the calls below that use it throw InputError.
bool has_mpi();

std::string mpi_error_text(int code);
std::string mpi_library_version();  // "Open MPI v4.1.4"

// Spares MPI_Init the transports for which this host has no hardware. It sets a variable, so call it before
// starting threads.
void skip_absent_fabrics();

// Open MPI 5 cannot start in a process that is connected to PMIx. Open MPI 4 cannot once that connection has
// closed.
bool mpi_needs_pmix_closed();

// Initialises MPI. Its errors go to `on_error`, which must not return: MPI's own handler would abort the
// victims of a lost rank before they could name it. There is no code when Open MPI aborts by itself.
void start_mpi(std::function<void(std::optional<int> code)> on_error);
void finish_mpi();

// Whether a small all_reduce finishes in time. If not, MPI cannot be used or finished.
bool mpi_collective_finishes(Seconds limit);

std::unique_ptr<ControlGroup> mpi_control_group();

}  // namespace busgauge::runtime
