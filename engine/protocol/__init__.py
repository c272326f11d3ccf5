"""What is asked and what is answered, as plain data. Nothing here needs torch."""
