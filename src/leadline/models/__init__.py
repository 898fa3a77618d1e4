"""What a model file holds, and how files and streams are run through it."""
