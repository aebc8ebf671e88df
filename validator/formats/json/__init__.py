"""JSON: a strict decoder, and exact edits to the text."""
