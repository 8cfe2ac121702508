#include "cli/nccl_tests/request.hpp"

#include <getopt.h>

#include <algorithm>

namespace busgauge::cli {
namespace {

struct NcclTestsFlag {
  char letter;  // 0: one of busgauge's own
  const char* name;
  std::string_view value;                     // empty: it takes none
  std::string_view help;                      // for a flag with `only`, why
  std::optional<std::string_view> only = {};  // the one value that is supported; empty text: none is
};

// clang-format off
constexpr std::array<NcclTestsFlag, 37> nccl_tests_flags{{
    {'t', "nthreads", "N", "With -g, a process drives N x GPUS ranks"},
    {'g', "ngpus", "GPUS", "GPUs for each process (1)"},
    {'b', "minbytes", "SIZE", "First size (32M)"},
    {'e', "maxbytes", "SIZE", "Last size (32M)"},
    {'i', "stepbytes", "SIZE", "Add this from size to size (1M)"},
    {'f', "stepfactor", "N", "Multiply by this instead"},
    {'n', "iters", "N", "Timed iterations for each size (20)"},
    {'m', "agg_iters", "N", "Operations in each iteration, launched as one NCCL group (1)"},
    {'w', "warmup_iters", "N", "Untimed operations at each doubling of the size, before the sweep (1)"},
    {'N', "run_cycles", "N", "Run the sweep N times; 0: until it is interrupted (1)"},
    {'c', "check", "N", "Checked operations for each size (1). 0 prints N/A, but wrong data still fails"},
    {'a', "average", "N", "The time is 0: rank 0's, 1: the mean over ranks, 2: the least, 3: the greatest (1)"},
    {'z', "blocking", "N", "After each iteration, 1: wait for all ranks, 2: wait for this one, 3: as 2, then line up untimed"},
    {'o', "op", "NAME", "sum (the default), prod, max, min, avg, mulsum or all"},
    {'d', "datatype", "NAME", "float (the default), half, bfloat16, double, f8e4m3, f8e5m2, [u]int8, 32, 64 or all"},
    {'r', "root", "RANK", "The root of broadcast, reduce, gather and scatter; -1: each rank in turn (0)"},
    {'G', "cudagraph", "N", "Capture the iterations as a CUDA graph, and launch it N times (0)"},
    {'R', "local_register", "N", "Register the buffers: 1 locally, 2 as a symmetric window"},
    {'x', "cta_policy", "N", "NCCL's CTA policy: 0, 1 or 2"},
    {'p', "parallel_init", "0|1", "Either way, all ranks create their communicators at once"},
    {'S', "report_timestamps", "0|1", "End each row in the time at which it is printed"},
    {'J', "output_file", "FILE.json", "Write nccl-tests' JSON too"},
    {'T', "timeout", "SECONDS", "Give up after this long without progress; 0: never (60)"},
    {'h', "help", "", "Print this"},
    {0, "backend", "NAME", "nccl (the default), or host memory over mpi or tcp"},
    {0, "nccl", "LIBRARY", "The libnccl.so to measure"},
    {0, "share-gpu", "", "Let ranks share a GPU, for testing"},
    {0, "may-differ", "LIST", "NCCL settings that may differ from rank to rank"},
    {0, "out", "FILE", "Keep a busgauge result file too"},
    {'y', "stream_null", "N", "the NULL stream is not used", "0"},
    {'C', "report_cputime", "N", "enqueue time is not measured", "0"},
    {'D', "device_implementation", "N", "there are no device-API kernels", "0"},
    {'M', "memory", "N", "there is no memory report", "0"},
    {'u', "unalign", "N", "buffers are always aligned", "0"},
    {'I', "per_iter_timing", "N", "`busgauge run` keeps the spread of its samples", "0"},
    {'K', "per_iter_skip", "N", "it goes with -I", "0"},
    {'V', "device_cta_count", "N", "it goes with -D", ""},
}};
// clang-format on

constexpr int first_long_code = 256;  // above every letter

int getopt_code(const NcclTestsFlag& flag) {
  return flag.letter != 0 ? flag.letter : first_long_code + static_cast<int>(&flag - nccl_tests_flags.data());
}

std::string flag_key(const NcclTestsFlag& flag) {
  return flag.letter != 0 ? std::string{'-', flag.letter} : std::string("--") + flag.name;
}

[[noreturn]] void refuse_unknown_flag(std::string_view typed) {
  if (optopt > 0 && optopt < first_long_code && !typed.starts_with("--")) {
    throw InputError("unknown flag -{}; -h lists the flags", static_cast<char>(optopt));
  }
  std::vector<std::string_view> names;
  names.reserve(nccl_tests_flags.size());
  for (const NcclTestsFlag& flag : nccl_tests_flags) names.emplace_back(flag.name);
  typed = typed.substr(0, typed.find('='));
  throw InputError("unknown flag {}; did you mean --{}?", typed,
                   nearest_name(typed.substr(typed.rfind("--") + 2), names));
}

void refuse_unsupported(const NcclTestsFlag& flag, std::string_view value) {
  if (!flag.only || (!flag.only->empty() && value == *flag.only)) return;
  throw InputError("{} {} (--{}) is not supported: {}{}", flag_key(flag), value, flag.name, flag.help,
                   flag.only->empty() ? "" : fmt::format(". Leave it out, or give {}", *flag.only));
}

}  // namespace

Arguments parse_nccl_tests_flags(int argc, char** argv) {
  std::string letters = ":";  // makes getopt silent, and tell a missing value from an unknown flag
  std::vector<option> long_flags;
  for (const NcclTestsFlag& flag : nccl_tests_flags) {
    if (flag.letter != 0) letters += fmt::format("{}{}", flag.letter, flag.value.empty() ? "" : ":");
    long_flags.push_back(
        {flag.name, flag.value.empty() ? no_argument : required_argument, nullptr, getopt_code(flag)});
  }
  long_flags.push_back({});

  Arguments::Values values;
  for (int code = 0; (code = getopt_long(argc, argv, letters.c_str(), long_flags.data(), nullptr)) != -1;) {
    if (code == ':') throw InputError("{} needs a value", argv[optind - 1]);
    const auto* const flag = std::ranges::find(nccl_tests_flags, code, getopt_code);
    if (flag == nccl_tests_flags.end()) refuse_unknown_flag(argv[optind - 1]);
    const std::string value = flag->value.empty() ? "" : optarg;
    refuse_unsupported(*flag, value);
    values[flag_key(*flag)].push_back(value);
  }
  if (optind < argc) throw InputError("unexpected argument '{}'", argv[optind]);
  return {argv[0], std::move(values)};
}

std::string nccl_tests_usage(const std::string& program) {
  std::string usage =
      fmt::format("USAGE: {} [FLAGS]\nThis is busgauge, taking nccl-tests' flags.\n\n", program);
  std::string refused;
  for (const NcclTestsFlag& flag : nccl_tests_flags) {
    const std::string both = fmt::format("{}--{} {}", flag.letter != 0 ? flag_key(flag) + ", " : "",
                                         flag.name, flag.only ? *flag.only : flag.value);
    (flag.only ? refused : usage) += fmt::format("  {:<32}{}\n", both, flag.help);
  }
  return usage + "\nRefused, except with the value shown:\n" + refused +
         "\nEnvironment: NCCL_TESTS_SPLIT, NCCL_TESTS_SPLIT_MASK, NCCL_TESTS_DEVICE, NCCL_TESTS_MIN_BW,\n"
         "NCCL_TESTS_ALLTOALLV_SPREAD, _MATRIX_FILE, _MATRIX_SCALE and _PRINT_SUMMARY, and "
         "BUSGAUGE_BACKEND\n";
}

}  // namespace busgauge::cli
