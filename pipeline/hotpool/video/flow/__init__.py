"""Dense optical flow. Each method turns N grey frames into N - 1 fields.

A field is float32 (H, W, 2): how far each pixel has moved by the next frame, x before y.
"""
