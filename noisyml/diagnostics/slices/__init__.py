"""Where the wrong labels are: in the slices that a user names, and in those that nobody named."""
