#include <vector>

#include "report/wording/templates.hpp"

namespace busgauge::report {

std::span<const Template> trainer_templates() {
  static const std::vector<Template> templates{
      {Code::keys_not_modelled,
       "These settings are not modelled, and the job is priced without them: {keys}."},
      {Code::keys_unknown, "These keys are not known, and the job is priced without them: {keys}."},
      {Code::key_priced_as, "{key}[: {value}] is not modelled exactly. It is priced as --{flag} {as}."},
      {Code::optimizer_paged,
       "{key} is paged. Its state is counted in GPU memory; where only that does not fit, it spills to the "
       "host, and "
       "the job still runs, but more slowly."},
      {Code::sample_length_assumed,
       "The job packs samples, and attention stays within each. Their mean length is assumed to be {length} "
       "tokens, or "
       "that of a sequence if this is less. Give --sample-len for your data."},
      {Code::sequences_priced_full,
       "The job does not pack, and every sequence is priced at the full {length} tokens. Shorter samples "
       "need less "
       "time and memory: give their length as --seq-len."},
      {Code::sequence_length_assumed,
       "The file sets no length, so every sequence is assumed to have {length} tokens. Give --seq-len for "
       "your data."},
      {Code::objective_assumed,
       "TRL takes the kind of training from its command line. By its keys, the file is priced as "
       "{objective}. Give "
       "--objective for another kind."},
      {Code::recipe_assumed,
       "torchtune takes the recipe from its command line. [{single?}By its name, the file is priced on one "
       "GPU. Give "
       "--gpus and --strategy fsdp2 for a distributed recipe.|The file is priced as a distributed recipe, "
       "which uses "
       "FSDP2. Give --gpus 1 for a single device.]"},
      {Code::lora_targets_unmatched,
       "The model's layers have no module named {targets:and}, so no adapter is priced there."},
      {Code::fsdp1_dropped,
       "The file asks for FSDP1, and is priced with it. Current versions of axolotl refuse that. Give "
       "--strategy fsdp2 "
       "to price what they run."},
  };
  return templates;
}

}  // namespace busgauge::report
