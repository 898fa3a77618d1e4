"""Result as one page of HTML: words, tables and figures, and no statistics."""
