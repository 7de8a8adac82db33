"""Learning from the votes of crowds, language models and labeling rules."""
