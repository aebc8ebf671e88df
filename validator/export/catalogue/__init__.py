"""Exports contracts as documentation: a JSON index, and the HTML and Markdown pages made from it.

Start at `site.py`. `entries.py` fills the index that `index.py` defines, and `pages.py` renders it.
"""
