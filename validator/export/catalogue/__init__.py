"""Contracts as documentation: an index for data catalogues, and the Markdown and HTML pages made from it."""
