"""What each part of a contract demands, as a formula."""
