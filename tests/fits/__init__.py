"""Tests of the judges of fits, and the sound and faulty implementations that they use."""
