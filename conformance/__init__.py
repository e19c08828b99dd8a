"""Checks of an implementation against exact answers, through the public contract."""
