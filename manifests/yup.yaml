# The paper's settings for YUP++, with second-order pooling.
preset: hmdb51
pooling:
  size: 160
