"""The benchmark, and the plain versions that it and the tests compare with."""
