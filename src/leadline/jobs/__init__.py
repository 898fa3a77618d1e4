"""One module per command. Each composes the layers below it and returns findings."""
