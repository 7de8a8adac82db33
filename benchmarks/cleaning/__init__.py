"""Label cleaning for models that are not nets."""
