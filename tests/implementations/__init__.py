"""Sound and faulty implementations, and the tests that put them under the conformance checks."""
