"""Learn differential equations from noisy, irregular sequences, and forecast from them."""
