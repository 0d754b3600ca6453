"""What a fitted equation says of wells, barriers, escapes and driving, with its uncertainty."""
