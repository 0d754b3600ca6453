"""The state-space model as a value: its layout, drift, diffusion, observation and start."""
