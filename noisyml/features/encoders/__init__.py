"""Pretrained encoders of texts and pictures."""
