"""Decoding, windows, crops, person boxes and optical flow."""
