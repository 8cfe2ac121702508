#include "core/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>
#include <vector>

#include "core/names.hpp"
#include "core/text.hpp"

namespace busgauge {
namespace {

constexpr auto setting_prefixes =
    name_list("NCCL_", "UCX_", "FI_", "OFI_NCCL_", "SHARP_COLL_", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_",
              "CUDA_LAUNCH_BLOCKING", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "OMPI_MCA_btl", "OMPI_MCA_pml",
              "OMPI_MCA_coll");

// Logging, addresses that differ in each job, and what container images set to say where NCCL is.
constexpr auto idle_setting_prefixes =
    name_list("NCCL_DEBUG", "NCCL_COMM_ID", "NCCL_HOSTID", "NCCL_HOME", "NCCL_ROOT", "NCCL_DIR",
              "NCCL_VERSION", "NCCL_INCLUDE", "NCCL_LIB", "NCCL_RAS_ADDR", "NCCL_TOPO_DUMP",
              "NCCL_GRAPH_DUMP", "UCX_HOME", "UCX_DIR", "UCX_VERSION", "UCX_LOG", "FI_LOG");

// Settings whose values are known to be about speed, by the start of their names. NCCL's are those of its
// user guide.
constexpr auto known_settings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"NCCL_",
     "ALGO PROTO NET BUFFSIZE LL_BUFFSIZE LL128_BUFFSIZE NTHREADS LL128_NTHREADS MAX_NCHANNELS MIN_NCHANNELS "
     "MAX_NRINGS MIN_NRINGS MAX_CTAS MIN_CTAS CTA_POLICY CHUNK_SIZE THREAD_THRESHOLDS LL_THRESHOLD "
     "TREE_THRESHOLD "
     "SINGLE_RING_THRESHOLD LAUNCH_MODE CONF_FILE TOPO_FILE GRAPH_FILE TUNER_PLUGIN TUNER_CONFIG_PATH "
     "TUNER_CONFIG_FILE PROFILER_PLUGIN PROXY_CPUSET WORK_FIFO_BYTES NVLS_CHUNKSIZE NVLSTREE_MAX_CHUNKSIZE "
     "MNNVL_UUID MNNVL_CLIQUE_ID SOCKET_IFNAME SOCKET_FAMILY OOB_NET_IFNAME TESTS_SPLIT TESTS_SPLIT_MASK"},
    {"NCCL_P2P_", "LEVEL NET_CHUNKSIZE NVL_CHUNKSIZE PCI_CHUNKSIZE LL_THRESHOLD"},
    {"NCCL_NET_", "PLUGIN GDR_LEVEL MERGE_LEVEL FORCE_MERGE OVERHEAD"},
    {"NCCL_IB_",
     "HCA GID_INDEX ADDR_FAMILY ADDR_RANGE PKEY TC FIFO_TC GDR_LEVEL AR_THRESHOLD QPS_PER_CONNECTION"},
    {"UCX_",
     "TLS NET_DEVICES RNDV_THRESH RNDV_SCHEME ZCOPY_THRESH MEMTYPE_CACHE IB_PKEY IB_GID_INDEX "
     "IB_TRAFFIC_CLASS IB_PCI_RELAXED_ORDERING IB_GPU_DIRECT_RDMA"},
    {"FI_",
     "PROVIDER MR_CACHE_MONITOR MR_CACHE_MAX_COUNT CXI_RX_MATCH_MODE CXI_RDZV_PROTO CXI_RDZV_THRESHOLD "
     "CXI_DEFAULT_CQ_SIZE CXI_DEFAULT_TX_SIZE"},
    {"OFI_NCCL_", "PROTOCOL MIN_STRIPE_SIZE EAGER_MAX_SIZE"},
    {"CUDA_", "VISIBLE_DEVICES DEVICE_ORDER MPS_ACTIVE_THREAD_PERCENTAGE"},
    {"OMPI_MCA_",
     "pml pml_ucx_tls pml_ucx_devices coll btl btl_tcp_flags btl_tcp_if_include btl_tcp_if_exclude "
     "btl_tcp_sndbuf btl_tcp_rcvbuf"},
});

bool is_known_setting(std::string_view name) {
  return std::ranges::any_of(known_settings, [&](const auto& family) {
    return name.starts_with(family.first) &&
           std::ranges::count(words(family.second), name.substr(family.first.size())) > 0;
  });
}

// Most settings are switches or small counts, and such a value can hold no secret.
bool is_small_number(std::string_view value) {
  constexpr std::size_t most_digits = 3;
  return value.size() <= most_digits && whole_number<int>(value).has_value();
}

constexpr std::size_t longest_setting = 512;

}  // namespace

bool may_affect_speed(std::string_view name) {
  const auto starts_name = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return std::ranges::any_of(setting_prefixes, starts_name) &&
         std::ranges::none_of(idle_setting_prefixes, starts_name);
}

bool is_speed_setting(std::string_view name, std::string_view value) {
  return may_affect_speed(name) && name.size() + value.size() <= longest_setting &&
         (is_small_number(value) || is_known_setting(name));
}

Environment speed_settings(std::span<const std::string_view> environment) {
  Environment settings;
  for (const std::string_view entry : environment) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string_view name = entry.substr(0, equals);
    const std::string_view value = entry.substr(equals + 1);
    if (is_speed_setting(name, value)) settings.emplace(name, value);
  }
  return settings;
}

Environment own_speed_settings() {
  std::vector<std::string_view> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return speed_settings(entries);
}

std::optional<std::string> environment_variable(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value == nullptr || trim(value).empty() ? std::nullopt : std::optional<std::string>(value);
}

}  // namespace busgauge
