"""The ways to run a model, all behind the `Decoder` protocol."""
