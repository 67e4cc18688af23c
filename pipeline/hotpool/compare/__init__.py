"""`hotpool compare`: a grid of settings over the cached features, for several seeds."""
