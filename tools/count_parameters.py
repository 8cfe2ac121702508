#!/usr/bin/env python3
"""Counts a model's parameters as transformers builds it, for tests/data/training/architectures.jsonl.

Reads config.json objects, one a line, from standard input, and writes each again with its count under
"parameters". A line that already has the key is counted anew. Needs torch and transformers; no weights are made.
"""

import copy
import importlib
import json
import sys
from typing import Any

# Moonshot ships its own copy of DeepSeek's code under another name.
SAME_CLASS = {"kimi_k2": "deepseek_v3"}
# Neither of the two Auto classes below builds these.
OWN_CLASS = {"mistral4": "Mistral4ForCausalLM", "voxtral": "VoxtralForConditionalGeneration"}


def count_parameters(settings: dict[str, Any]) -> int:
    torch = importlib.import_module("torch")
    transformers = importlib.import_module("transformers")
    model_type = SAME_CLASS.get(settings["model_type"], settings["model_type"])
    own = {key: value for key, value in settings.items() if key not in ("quantization_config", "auto_map")}
    config = transformers.CONFIG_MAPPING[model_type].from_dict(copy.deepcopy(own) | {"model_type": model_type})
    has_encoder = "vision_config" in settings
    builder = transformers.AutoModelForImageTextToText if has_encoder else transformers.AutoModelForCausalLM
    own_class = OWN_CLASS.get(model_type)
    with torch.device("meta"):
        model = getattr(transformers, own_class)(config) if own_class else builder.from_config(config)
    return sum(int(tensor.numel()) for tensor in model.parameters())


def main() -> None:
    for line in sys.stdin:
        settings = json.loads(line)
        settings.pop("parameters", None)
        print(json.dumps({"parameters": count_parameters(settings)} | settings), flush=True)


if __name__ == "__main__":
    main()
