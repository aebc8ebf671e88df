"""JSON. Start at codec.py, which decodes strictly. editing.py edits the text for a repair."""
