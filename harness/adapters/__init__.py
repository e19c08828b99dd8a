"""Adapters that put other packages behind the contract."""
