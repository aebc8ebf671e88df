"""`validator check`: finds the revisions to judge, in two files or in a git repository, and judges them."""
