"""What a fitted model says of data and of the future, in the user's units."""
