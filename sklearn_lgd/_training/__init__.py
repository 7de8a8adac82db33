"""Step-based training state and objectives, independent of skorch."""
