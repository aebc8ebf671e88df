"""MessagePack. Start at codec.py. reader.py decodes strictly, and editing.py edits the bytes for a repair."""
