# 10M tokens on Tinker. Give the base with --base; an unknown one is answered with the service's own list.
backend: tinker
seed: 42
dataset:
  max_tokens: 20000
  shuffle_buffer: 10000
examples:
  holes_per_window: 1  # Tinker bills each example whole, so holes that share a window would save nothing
train:
  tokens: 10000000
  batch_tokens: 128000
  learning_rate: 5e-5
  context_weight: 0
