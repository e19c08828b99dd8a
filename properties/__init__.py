"""Hypothesis checks of the identities and explicit inequalities in the paper."""
