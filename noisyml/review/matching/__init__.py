"""Each line of a sheet finds its own row of the data, or the sheet is refused."""
