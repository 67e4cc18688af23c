# The paper's settings for YUP++, with third-order pooling.
preset: yup
pooling:
  order: 3
  size: 60
