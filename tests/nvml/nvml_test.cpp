// Against fake_nvml.cc.

#include "gpu/nvml.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "core/topology_json.hpp"
#include "gpu/sensor_watch.hpp"

namespace busgauge {
namespace {

TEST(Nvml, FindsBridgesAndSwitchesAndKeepsThePlaceOfALostGpu) {
  const std::vector<Gpu> gpus = gpu::survey_host_gpus().gpus;
  ASSERT_EQ(gpus.size(), 6U);
  EXPECT_EQ(Json(gpus[0]), Json::parse(R"({"bus_id": "0000:a0:00.0", "nvlinks": 4, "nvswitch": false,
                                           "to_gpus": "unknown NV4 unknown unknown unknown unknown"})"));
  EXPECT_EQ(gpus[2].nvswitch, true);
  EXPECT_EQ(format_path(gpus[2].to_gpus[3]), "NV3");
  EXPECT_EQ(gpus[4].nvlinks, 0);
  EXPECT_EQ(gpus[5].nvlinks, std::nullopt);
}

TEST(Nvml, ReadsBlackwellsCountersCliqueAndHealth) {
  const HostGpus host = gpu::survey_host_gpus();
  EXPECT_EQ(host.gpus[2].nvlink_clique, "ab" + std::string(30, '0') + ".7");
  EXPECT_EQ(host.gpus[3].nvlink_clique, "");
  const GpuStatus& status = host.statuses[2];
  EXPECT_EQ(status.nvlink_recoveries, 4U);
  EXPECT_EQ(status.nvlink_errors, 4U * 7);
  EXPECT_EQ(status.fabric, FabricState::degraded);
}

TEST(Nvml, LeavesUnknownWhatTheDriverCannotTell) {
  EXPECT_EQ(Json(gpu::query_gpu_status("0000:a3:00.0")),
            Json::parse(R"({"bus_id": "0000:a3:00.0", "pcie": {"width": 8},
      "nvlink_errors": 21, "compute_processes": [4242],
      "throttle_reasons": ["thermal"], "fabric": "failed"})"));
  EXPECT_EQ(Json(gpu::query_gpu_status("0000:A5:00.0")), Json::parse(R"({"bus_id": "0000:a5:00.0"})"));
  EXPECT_EQ(gpu::survey_host_gpus().statuses.size(), 6U);
  EXPECT_EQ(gpu::query_driver_version(), "");
}

TEST(Nvml, WatchesSensorsAndXidsBetweenReadings) {
  gpu::SensorWatch watch("0000:a3:00.0");
  GpuSensors sensors = watch.take();
  for (int tries = 0; tries < 100 && sensors.xids == std::vector<int>(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    sensors = watch.take();
  }
  EXPECT_EQ(sensors.xids, std::vector{74});
  EXPECT_EQ(sensors.sm_clock_mhz, 1410);
  EXPECT_EQ(sensors.power_w, 350);
  EXPECT_EQ(sensors.temperature_c, std::nullopt);
  EXPECT_GT(sensors.throttled[static_cast<std::size_t>(ThrottleReason::thermal)].count(), 0.2);
  EXPECT_EQ(gpu::SensorWatch("0000:a0:00.0").take().xids, std::nullopt);
}

}  // namespace
}  // namespace busgauge
