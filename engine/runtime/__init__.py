"""The engine: hardware, loading, caches, the scheduler and calibration."""
