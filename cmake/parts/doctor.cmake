# A scripted stand-in for the GPU worker, on which the doctor's GPU rungs and remedies are tested.
if(BUSGAUGE_TESTS)
  busgauge_program(busgauge-fake-gpu tests/fake_gpu busgauge_core)
  add_dependencies(test-launch busgauge-fake-gpu)
  add_dependencies(test-cluster busgauge-fake-gpu)
endif()
