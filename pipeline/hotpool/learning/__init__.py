"""Sub-streams, the classifier, how they are fitted and how they are scored."""
