"""Opening a model and answering with it. Nothing here imports anything that trains or scores."""
