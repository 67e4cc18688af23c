"""Which videos there are, their labels and their folds."""
