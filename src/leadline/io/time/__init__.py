"""Time columns and their spellings."""
