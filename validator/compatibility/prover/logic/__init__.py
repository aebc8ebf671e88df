"""A logic of JSON values, and a solver that finds a value for a formula or shows that there is none."""
