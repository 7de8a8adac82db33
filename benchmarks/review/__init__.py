"""What verified labels, groups and audits gain, beside their baselines."""
