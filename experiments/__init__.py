"""One script for each table or figure of the two papers, with the baselines and the benchmarks."""
