# 323M parameters: for several GPUs, and tens of GB of code.
tokenize:
  vocab_size: 32763  # 32,768 with the five markers
  max_train_size: 2GB
  compare_with: HuggingFaceTB/SmolLM2-135M
data:
  seq_length: 2048
  split_ratio: 0.999
  max_validation_tokens: 1M
  num_workers: 8
model:
  hidden_size: 1024
  num_hidden_layers: 24
  num_attention_heads: 16
  num_key_value_heads: 4
training:
  batch_size: 8
  gradient_accumulation_steps: 4
  optimizer: muon
  lr: 0.001
  warmup_steps: 500
  compile_mode: default
  log_every_n_steps: 20
  val_every_n_steps: 1000
