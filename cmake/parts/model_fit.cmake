# busgauge-fit fits the cost model's constants and validates them: docs/model.md.
if(BUSGAUGE_BENCHMARKS)
  find_package(Eigen3 REQUIRED NO_MODULE)
  busgauge_program(busgauge-fit tools/model_fit busgauge_analysis busgauge_formats Eigen3::Eigen)
  # Without vector instructions, the fit adds in the same order on every processor.
  target_compile_definitions(busgauge-fit PRIVATE EIGEN_DONT_VECTORIZE
                             BUSGAUGE_CONFIGURATIONS="${PROJECT_SOURCE_DIR}/tools/model_fit/configurations.yaml")
endif()
