# 5M parameters: ten minutes on a laptop's CPU, from 20 MB of code or more.
tokenize:
  vocab_size: 8187  # 8,192 with the five markers
  max_train_size: 50MB
  compare_with: HuggingFaceTB/SmolLM2-135M
data:
  seq_length: 256
  max_validation_tokens: 32K
model:
  hidden_size: 256
  num_hidden_layers: 4
  num_attention_heads: 4
  num_key_value_heads: 2
training:
  minutes: 10
  epochs: 4
  batch_size: 8
  gradient_accumulation_steps: 2
  optimizer: muon
  lr: 0.004
  warmup_steps: 20
  log_every_n_steps: 10
  val_every_n_steps: 200
