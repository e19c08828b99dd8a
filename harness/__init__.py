"""Claims, verdicts, statistical tests and the means to test an outside implementation."""
