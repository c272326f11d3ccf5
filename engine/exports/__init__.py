"""What leaves a job for other programs: copies, sidecars, PDFs, training rows and alerts."""
