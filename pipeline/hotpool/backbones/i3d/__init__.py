"""Inflated Inception-v1 (Carreira and Zisserman, 2017), run one time step at a time.

`architecture` has the sizes, `network` the layers, and `kernels` their arithmetic. `passes`
streams frames through the layers, `plan` says which passes a video needs, and `extraction`
turns them into features.
"""
