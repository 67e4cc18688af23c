"""Scores, predictions and pages made from a finished run."""
