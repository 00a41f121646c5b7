"""An adapter as a merged model, a GGUF file and a Modelfile."""
