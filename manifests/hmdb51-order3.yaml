# The paper's settings for HMDB-51, with third-order pooling.
preset: hmdb51
pooling:
  order: 3
