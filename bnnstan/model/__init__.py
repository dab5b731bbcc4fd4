"""What is to be fitted: the spec, the outcome, the design, and the check of a program against itself."""
