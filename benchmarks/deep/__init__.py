"""Deep nets with learning-rate schedules, augmentation and pretrained weights."""
