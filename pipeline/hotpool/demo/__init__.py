"""`hotpool demo`: generated clips, and a run of every stage on them."""
