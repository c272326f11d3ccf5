"""What is learned from labels: lessons, calibration, and how far either can be trusted."""
