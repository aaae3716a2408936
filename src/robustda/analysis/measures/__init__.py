"""What a journal asks of a rule's answers: measures with intervals, curves and thresholds."""
