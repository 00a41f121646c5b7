# 42M parameters: for one GPU, and a few GB of code.
tokenize:
  vocab_size: 32763  # 32,768 with the five markers
  compare_with: HuggingFaceTB/SmolLM2-135M
data:
  seq_length: 1024
  num_workers: 8
model:
  hidden_size: 512
  num_hidden_layers: 8
  num_attention_heads: 8
  num_key_value_heads: 4
training:
  batch_size: 16
  gradient_accumulation_steps: 4
  optimizer: muon
  lr: 0.002
  warmup_steps: 200
  compile_mode: default
  log_every_n_steps: 20
  val_every_n_steps: 500
