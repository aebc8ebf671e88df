"""Files of events, read one record at a time in bounded memory, and split again."""
