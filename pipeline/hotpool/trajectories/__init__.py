"""Improved dense trajectories (Wang and Schmid, ICCV 2013) and their encoding."""
