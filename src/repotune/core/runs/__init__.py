"""A run folder: a list of generations, and one pointer that says which is served.

    RUN/generations/N/             a trained model with its snapshot of the code, and its `assessment.json`
    RUN/generations/pending/       the generation that is being made. It gets its number once it has been assessed
    RUN/generations/served.json    the pointer, with the reason for it
    RUN/model, model.gguf, ...     hard links to the files of what is served

`decision.py` has the one rule that turns the assessments into the pointer.
"""
