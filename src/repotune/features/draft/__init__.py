"""The draft head: triples from the target model, training on them, and drafting with the result."""
