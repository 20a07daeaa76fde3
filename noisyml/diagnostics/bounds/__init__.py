"""What a wrong estimate can cost."""
