"""What each column is: labels, features, an id, or nothing."""
