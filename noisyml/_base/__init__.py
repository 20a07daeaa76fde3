"""What every layer needs. Nothing here knows of labels."""
