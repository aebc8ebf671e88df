"""Text and YAML as people save them, read with the place of every value."""
