"""Inflated Inception-v1 (Carreira and Zisserman, 2017), run one time step at a time.

`architecture` has the sizes, `plan` says which passes a video needs, and `extraction` turns them
into features. On a CPU, `passes` streams a few steps at a time through the layers of `network`,
whose arithmetic is in `kernels`. On a GPU, `schedule` numbers the same steps, and `gpu_engine`
takes whole tables of them through `gpu_layers`, with `gpu_moves` between its products.
"""
