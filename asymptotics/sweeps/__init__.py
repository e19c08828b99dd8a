"""Grids, their storage and the engines that run them."""
