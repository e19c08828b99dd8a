"""The moves of the sampler, its warm-up and its checks of mixing."""
