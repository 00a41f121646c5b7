"""LoRA over packs of examples that share their prefixes."""
