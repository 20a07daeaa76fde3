"""Fine-tuning a pretrained encoder, as one more member of the stack."""
