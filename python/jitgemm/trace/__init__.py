"""`python -m jitgemm.trace MODEL --tokens 1,8,64-4096` prints the GEMMs of a Transformers model as a shape list."""
