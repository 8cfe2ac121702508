#pragma once

// What a finding, or a statement inside one, says. Scripts key on these names and result files store them, so
// a code keeps its name and its meaning. report/wording/ has the words for each.

#include "core/names.hpp"

namespace busgauge {

// clang-format off
BUSGAUGE_ENUM(Code,
  // A finding from a file that has no code for it, or one that this version does not know.
  recorded,

  // Health of hosts, GPUs, links and settings
  setting_value, leftover_setting, effect_no_p2p, effect_p2p_level, effect_no_shared_memory,
  effect_forced_algorithm, effect_replaced_topology, effect_one_bootstrap_port, effect_blocking_launches,
  ranks_differ, value_or_unset, value_on_rank, host_name_at_loopback, host_name_shared, host_id_shared,
  shared_memory_missing, shared_memory_separate, shared_memory_small, disk_full, rank_on_one_core,
  rank_on_far_numa_node, cpu_quota_low, ranks_on_one_gpu, gpu_memory_held, gpu_throttled, gpu_in_mig_mode,
  acs_suspected, iommu_translates, nvswitch_fabric_not_ready, few_channels_on_amd, ll128_over_pcie,
  nccl_too_old_for_gpu, patched_geforce_driver, pcie_link_degraded, pcie_link, nvlink_down, port_down,
  port_repair, port_slow, port_link_errors, gpu_link_errors, packet_loss, counter_rise, more_degraded_devices,
  rdma_ports_idle, no_interface_up, interface_setting_matches_none, interface_is_private,
  interface_unreachable, interface_is_loopback, interface_address_shared, private_interface_failed,
  interface_in_other_subnet, use_interfaces, find_an_interface, interface_mtu_differs, port_sets_differ,
  wrong_gid_index, gid_entry, gid_empty, gid_link_local, gid_not_routable, gid_of_other_kind,
  port_without_address, roce_mtu_differs, no_port_active, rdma_disabled, port_setting_matches_none,
  verbs_library_missing, rdma_device_inaccessible, memlock_limit_low, open_files_limit_low,
  peer_memory_missing, spark_device_unused,

  // Switches and racks
  slow_switch, slow_uplink, slow_uplinks, uplinks_oversubscribed, uplink_unconfirmed, host_cabled_elsewhere,
  host_groups, host_group, location_missing, slow_sending, slow_receiving, slow_both_ways, slow_in_duplex,
  uplinks_below_quote,

  // Burn-in
  host_stalls, collectives_stall, host_paused, bandwidth_fell, throttled_in_burn_in,
  xids_not_watched, long_tail, tcp_retransmits, no_burn_in, burn_in_detail,

  // Verdicts
  below_minimum, gpus_off_nvlink, slow_host_in_logs, slow_pair_in_logs, csv_run_failed, job_unfinished,
  nothing_measured, data_unchecked, minimum_untested, sweep_too_short, speed_varies, slow_but_undecided,
  warnings_stand, folder_not_read, network_rate_implied, bandwidth_collapse, likely_fabric_congested,
  against_minimum, against_pass_mark, no_minimum_given, no_system_given, not_in_the_file, no_peers,

  // Stragglers
  slow_gpu, slow_bridge, slow_group, slow_host_gpus, slow_network_link, slow_rail, slow_fabric_paths,
  fabric_slow_under_load, pcie_collapses, straggler_unconfirmed, rate_beside_peers, group_rate, group_rates,

  // Transports, virtual machines and NVLink across hosts
  sockets_beside_rdma, gpudirect_unused, mnnvl_unused, mnnvl_switched_off, nics_not_measured,
  imex_channel_missing, imex_channels_differ, workaround_mnnvl_off, topology_file_unusable,
  interface_link_local, link_local_interface_failed, launcher_store_failed, unchecked_kernel_log,
  unchecked_no_clique, unchecked_some_counters,

  // Xid errors
  gpu_xid, xid_program_error, xid_follows_another, xid_memory_contained, xid_memory_failed, xid_nvlink_failed,
  xid_off_the_bus, xid_firmware_failed, xid_unlisted,

  // The doctor's stages
  stage_failed, stage_failed_once, stage_needs_workaround, step_failed, wrong_data_in_collective_stage,
  wrong_data_in_copy_stage, rank_failed_in_doctor, gpus_unusable, gpus_await_fabric_manager,
  mpi_picks_other_interface, other_interface_works, network_slow, workaround_p2p_off,
  workaround_shared_memory_off, workaround_nvls_off, workaround_rdma_off, workaround_failed,
  workaround_still_needed, setting_is_faster, setting_is_no_faster, setting_breaks_job,
  agreement_stage_detail, tcp_stage_detail, rdma_stage_detail, peer_copy_stage_detail,
  collective_stage_detail, bandwidth_stage_detail, stage_needs_two_ranks, unchecked_not_reached,
  unchecked_no_gpu, unchecked_no_rdma, unchecked_one_rank, unchecked_one_process, unchecked_no_interface,
  unchecked_no_counters, unchecked_no_peer_access, unchecked_cores, unchecked_acs, unchecked_iommu,
  unchecked_nvlinks, unchecked_fabric_state, unchecked_gpu_link, unchecked_nic_link, unchecked_gids,

  // Launch and watchdog
  ranks_on_hosts, job_phase, ranks_stalled, tcp_route,
  launcher_hides_missing_rank, pmix_fence_failed, master_silent, master_unresolved, master_refused_token,
  world_size_differs, rank_duplicated, rank_threw, mpi_call_failed, mpi_aborted, shutdown_hung,
  rank_never_joined, rank_has_wrong_token, rank_exited, rank_stopped, rank_unreachable, host_cut_off,
  worker_process_stopped, job_interrupted, rank_made_no_progress, culprits_left_out,
  tcp_no_route, tcp_refused, tcp_no_answer, tcp_large_packets_lost,

  // A failed job's logs and dumps
  collective_not_issued, collective_mismatch, collective_stalled, ranks_deadlocked, collective_timeout,
  ranks_wait_for, collective_call, call_on_ranks, calls_lag, communicator_incomplete, silent_after_p2p,
  rank_killed, gpu_out_of_memory, cuda_kernel_fault, gpu_hardware_error, nvlink_peer_error, gpu_not_present,
  driver_too_old, nccl_symbol_missing, imex_not_working, port_in_use, unique_id_missing, rendezvous_incomplete,
  rdma_retries_exceeded, rdma_transfer_failed, rails_unreachable, message_truncated, watchdog_stuck,
  nccl_error_unexplained, peer_closed_connection, store_lost, ranks_debug_mismatch, dump_requested,
  culprit_unknown, nccl_started_well, no_failure_in_logs, file_cut_off, later_failures,
  unnamed_host, unnamed_rank,

  // Measuring
  sizes_do_not_fit, size_too_slow, operation_refused, type_unsupported, scope_empty, one_rank,
  wrong_data, wrong_copy, wrong_elements, element_bits, rank_failed, result_not_saved,

  // Grading and expectations
  below_expectation, faster_path_unused, settings_may_limit, faster_than_hardware, bandwidth_cliff,
  not_graded_unknown_hardware, not_graded_more_gpus, not_graded_unknown_network, not_graded_no_interconnect,
  likely_p2p_unused, likely_p2p_switched_off, likely_nvlink_switched_off, likely_nvlink_unused,
  likely_nvlink_degraded, likely_staging_slow, likely_p2p_slow, likely_rdma_unused, likely_gpudirect_unused,
  likely_one_nic_used, likely_sockets_slow, likely_spark_device_unused, likely_rdma_slow,
  gpu_model_not_as_quoted, fewer_gpus_than_quoted, nvlink_domain_below_quote, network_below_quote,
  system_untested, system_partly_tested, gpus_not_measured,

  // Assumptions about hardware
  hardware, assumed_value, assumed_limit, assumed_dense_rate, assumed_nic_rate, assumed_nvlink_within_node,
  assumed_same_gpu, assumed_rank_order, assumed_partial_run, pcie_varies, p2p_would_help, more_nodes_assumed,
  collective_unvalidated, domains_unvalidated,

  // Files
  unreadable_file, launch_without_results, not_measurements, unknown_record,
  log_wrong_data, log_below_min_bw, log_truncated, log_launch_left_out, log_time_mismatch, log_unknown_type,
  log_collective_from_file_name, log_table_only, log_split_averaged, log_findings_omitted,
  csv_wrong_data, csv_unknown_column, csv_rows_merged, csv_rounded_sizes,

  // Regressions
  slower_than_baselines, maybe_slower_than_baselines, faster_than_baselines, one_size_slower,
  one_size_maybe_slower, too_noisy_to_compare, run_accepted, run_wrong_data, run_incomplete,
  groups_missing, rare_groups_missing, groups_without_baseline, sweep_cut_short,
  own_baseline, single_baseline, later_baselines, reference_raised, baselines_before_acceptance,
  other_shapes_left_out, other_benchmarks_left_out, wrong_data_run_left_out,
  incomplete_run_left_out, lasting_slowdown, lasting_speedup, latest_run_wrong_data, latest_run_slow,
  size_range, time_change, band_on_group, large_sizes_of_tier, change_since_run, operations_on_groups,
  shapes_differ, shape_ranks, shape_backend, shape_sweep, shape_operations, shape_group,

  // Trainers' files
  keys_not_modelled, keys_unknown, key_priced_as, sample_length_assumed, sequences_priced_full,
  sequence_length_assumed, objective_assumed, recipe_assumed, lora_targets_unmatched, fsdp1_dropped,
  optimizer_paged,

  // Prices, and advice to a buyer
  currency_assumed, price_missing, power_left_out, job_flags, more_gpus, batch_changes, precision_changes,
  adapters_only, host_memory_needed,

  // Training jobs
  system_not_ranked, host_memory_figures, shared_gpu_figures, job_left_out, currencies_differ, tight_fit,
  launch_bound, too_close_to_call, sequence_too_long, experts_in_4_bits, job_needs_more_nodes, gpu_unknown,
  fp32_priced_as_bf16, adapter_types_differ, model_scaled, image_encoder_idle, indexer_idle, weights_unpacked, head_assumed,
  nvlink_bridges, p2p_everywhere, faster_nics, more_nics, roce_for_tcp,
  prediction_unvalidated, host_memory_exceeded, host_memory_unknown, gradients_kept_whole, pipeline_uneven,
  vocabulary_padded, routing_assumed_even,

  data_check_failed)
// clang-format on

}  // namespace busgauge
