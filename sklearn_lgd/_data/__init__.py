"""Features, targets and batches as tensors."""
