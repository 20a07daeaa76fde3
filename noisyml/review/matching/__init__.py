"""Each line of a sheet finds its row of the data."""
