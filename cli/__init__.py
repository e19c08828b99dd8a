"""The verify, sweep and report commands."""
