"""Experiments over growing p, and the checks of their rates."""
