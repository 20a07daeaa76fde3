"""What the text in a cell stands for: a number, a date or a list of numbers."""
