# The paper's settings for MPII Cooking, with third-order pooling.
preset: mpii
pooling:
  order: 3
  size: 60
