"""A contract as an ODCS 3.1 document that loads back as the same contract.

What the standard has words for is said in them, and nowhere else, so that an edit there counts. The rest is copied as
it was written into the custom property that the reader knows. A key that the format gains later is carried that way.
"""
